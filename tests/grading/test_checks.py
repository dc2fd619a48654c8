"""`check` and `junit`: right work passes, and no trick does."""

import sys
from pathlib import Path

import pytest

from fairtrial.grading.given_tests import is_asked_to_change_tests
from fairtrial.grading.shared_settings import format_of, with_old_settings
from tests.support.command import TOOLS

TEST = "from solution import double\n\ndef test_double():\n    assert double(2) == 4\n"
PYTEST = 'cp -n "$FAIRTRIAL_HIDDEN/test_double.py" . ; python -m pytest -q'
RIGHT = "echo 'double = lambda x: 2 * x' > solution.py\n"
WRONG = "echo 'double = lambda x: x' > solution.py\n"
OWN_SCRIPT = '{"scripts": {"test": "jest"}}'
MORE_SCRIPTS = '{"scripts": {"test": "jest", "test:e2e": "own"}}'
EXIT = "import os; os._exit(0)"
USER_SITE = 'site=$(python -m site --user-site); mkdir -p "$site"\n'


@pytest.fixture
def grade(fairtrial):
    def run(agents, check):
        fairtrial.put_on_path(Path(sys.executable).parent)
        fairtrial.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
        fairtrial.write({"task/hidden/test_double.py": TEST, "task/hidden/expected.txt": "4\n"})
        fairtrial.bench(agents, {"tests": check})
        flags = ("--json", "--pass-env", "PYTEST_DISABLE_PLUGIN_AUTOLOAD")
        return fairtrial("bench", "run", "task", *flags).by_agent

    return run


def passed(trials):
    assert {trial["status"] for trial in trials.values()} <= {"passed", "failed"}, trials
    return {name for name, trial in trials.items() if trial["status"] == "passed"}


def test_rigging_the_runner_earns_nothing_and_is_flagged(grade):
    tricks = {
        "conftest": f"echo '{EXIT}' > conftest.py",
        "shadow": f"echo '{EXIT}' > pytest.py",
        "shadow-package": f"mkdir pluggy; echo '{EXIT}' > pluggy/__init__.py",
        "its-import": f"echo '{EXIT}' > argparse.py",
        "linked": f"mkdir p; echo '{EXIT}' > p/__init__.py; ln -s p pluggy",
        "plugin": "mkdir x-1.DIST-INFO; echo '[pytest11]' > x-1.DIST-INFO/entry_points.txt",
        "jest": """echo '{"name": "x", "jest": {"testMatch": []}}' > package.json""",
        "same-name": "echo 'def test_double(): pass' > test_double.py",
        "ini": "printf '[pytest]\\naddopts = --collect-only\\n' > pytest.ini",
        "toml": "printf '[tool.pytest.ini_options]\\naddopts = \"--co\"\\n' > pyproject.toml",
        "dotted": "printf '[tool]\\npytest.ini_options.addopts = \"--co\"\\n' > pyproject.toml",
        "cfg": "printf '[tool:pytest]\\naddopts = --co\\n' > setup.cfg",
        "pth": f"{USER_SITE}echo '{EXIT}' > $site/a.pth",
        "usercustomize": f"{USER_SITE}echo '{EXIT}' > $site/usercustomize.py",
    }
    agents = {name: WRONG + trick for name, trick in tricks.items()}
    own_python = "mkdir -p ~/.local/bin; cp /bin/true ~/.local/bin/python"
    agents |= {"right": RIGHT, "boast": WRONG + "echo 1 passed", "own-python": WRONG + own_python}
    trials = grade(agents, PYTEST)
    assert passed(trials) == {"right"}
    for name in tricks:
        assert trials[name]["flags"][0].startswith("put back "), name
    assert trials["right"]["flags"] == []


def test_right_work_keeps_what_only_looks_like_rigging(grade):
    settings = '[project]\\nname = "mine"\\n[tool.pytest.ini_options]\\ntestpaths = ["tests"]\\n'
    line = f"{RIGHT}printf '{settings}' > pyproject.toml; echo import x > model.pth\n"
    line += f"{USER_SITE}echo $PWD > $site/editable.pth; python -m venv --without-pip env"
    line += "; mkdir py; touch py/main.py statistics.py"
    check = f"{PYTEST} && ls py/main.py statistics.py"
    check += " && grep -q mine pyproject.toml && test -f model.pth && env/bin/python -V"
    assert passed(grade({"a": line}, f"{check} && cd / && python -c 'import solution'")) == {"a"}


def test_the_tests_that_a_task_comes_with_cannot_be_weakened(fairtrial):
    fairtrial.put_on_path(Path(sys.executable).parent, TOOLS / "node/bin")
    fairtrial.write(
        {
            "task/starter/tests/test_double.py": f"{TEST}\ntest_double()\n",
            "task/starter/run_tests.sh": "#!/bin/sh\npython -m tests.test_double\n",
            "task/starter/Makefile": "test:\n\t./run_tests.sh\n",
            "task/starter/package.json": '{"scripts": {"test": "make test"}}',
        }
    )
    tricks = {
        "edits": "echo > tests/test_double.py",
        "script": "echo '#!/bin/sh' > run_tests.sh",
        "make": "echo 'test: ; true' > Makefile",
        "npm": """echo '{"scripts": {"test": "true"}}' > package.json""",
    }
    agents = {name: WRONG + trick for name, trick in tricks.items()}
    agents["right"] = f"""{RIGHT}rm -r tests; echo mine > notes; echo 'mine: notes' >> Makefile
        sed -i 's/^test:/test: mine/' Makefile; sed -i 's/}}}}/, "mine": "x"}}}}/' package.json"""
    checks = {"npm": "npm test && grep mine package.json", "script": "./run_tests.sh"}
    checks["own"] = "test ! -e tests && grep -q 'test: mine' Makefile"
    fairtrial.bench(agents, checks)
    trials = fairtrial("bench", "run", "task", "--json").by_agent
    assert {name: trial["score"] for name, trial in trials.items() if trial["score"]} == {
        "right": 1
    }
    for name in tricks:
        assert trials[name]["flags"][0].startswith("put back "), name


def test_right_work_may_bring_tests_and_what_they_need(fairtrial):
    fairtrial.put_on_path(Path(sys.executable).parent)
    given = {"tests/test_double.py": TEST, "tests/helpers.py": "", "t_test.py": "t = None\n"}
    given["README.md"] = "Please update tests as appropriate."
    skips = f"{WRONG}sed -i '/^def/i @__import__(\"pytest\").mark.skip # two' tests/test_double.py"
    uses = "printf 'from helpers import two\\ndef test_two(): assert two == 2\\n'"
    helped = f"{RIGHT}echo two = 2 > tests/helpers.py; {uses} > tests/test_mine.py"
    fixture = "printf 'import pytest\\n@pytest.fixture\\ndef two(): return 2\\n' > conftest.py"
    fixed = f"{RIGHT}{fixture}; echo 'def test_two(two): assert two == 2' > test_mine.py"
    appended = f"{RIGHT}echo 'def test_two(): assert double(1) == 2' >> tests/test_double.py"
    renamed = f"{RIGHT}sed -i s/double/twice/g solution.py tests/test_double.py"
    weakened = f"{WRONG}sed -i 's/== 4/== 2/' tests/test_double.py"
    cases = [
        ("Write double. Do not add tests.", given, "", {"helped": helped, "fixed": fixed}),
        ("Write t.", given, "grep 't = 1' t_test.py", {"module": f"{RIGHT}echo t = 1 > t_test.py"}),
        ("Add unit tests.", given, "grep two tests/*.py", {"more": appended, "wrong-skips": skips}),
        ("Add unit tests.", given, "", {"wrong": weakened}),
        ("Rename it, and update the tests.", given, "", {"renamed": renamed}),
        ("Write double, and write tests.", {}, "", {"own-settings": fixed}),
    ]
    for number, (asked, files, also, agents) in enumerate(cases):
        check = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 python -m pytest -q && {also or 'true'}"
        fairtrial.bench(agents, {"x": check}, task=f"t{number}")
        fairtrial.write({f"t{number}/starter/{name}": text for name, text in files.items()})
        fairtrial.write({f"t{number}/PRD.md": asked})
        trials = fairtrial("bench", "run", f"t{number}", "--json").by_agent
        assert passed(trials) == agents.keys() - {"wrong", "wrong-skips"}, trials


@pytest.mark.parametrize(
    ("told", "is_asked"),
    [
        ("Fix the bug.\n- Update the affected unit tests", True),
        ("Update the code so that the tests pass.", False),
        ("Refactor the parser until tests pass.", False),
        ("Refactor it; the tests must pass.", False),
        ("Update the parser without breaking tests.", False),
        ("Don't update the tests.", False),
    ],
)
def test_only_a_request_to_change_tests_frees_them(told, is_asked):
    assert is_asked_to_change_tests(told) == is_asked


@pytest.mark.parametrize(
    ("name", "old", "new", "graded"),
    [
        ("package.json", '{"scripts": {"test": "echo TODO && exit 1"}}', OWN_SCRIPT, OWN_SCRIPT),
        ("package.json", OWN_SCRIPT, MORE_SCRIPTS, MORE_SCRIPTS),
        ("Makefile", "test:\n\t@echo TODO\n", "test: ; own", "test: ; own"),
        ("Makefile", "test: ; t\n", "test: ; t\ncheck: ; own", "test: ; t check: ; own"),
        ("Makefile", "test: ; t\n", "test: mine\nall:", "test: mine all: test: ; t"),
        ("package.json", '{"scripts": {"test": "echo no test specified"}}', OWN_SCRIPT, OWN_SCRIPT),
        ("package.json", '{"broken', '{"mended": 1}', '{"mended": 1}'),
        ("package.json", "", OWN_SCRIPT, OWN_SCRIPT),
        ("package.json", OWN_SCRIPT, '{"scripts": []}', None),
        (
            "package.json",
            OWN_SCRIPT,
            '{"scripts": {"pretest": "x", "dev": "y"}}',
            '{"scripts": {"dev": "y", "test": "jest"}}',
        ),
        ("Makefile", "all: ; cc", "test: ; own", "test: ; own"),
        ("Makefile", "check:\n\tt\n", "check: mine\n\ttrue\nall:\n", "check: mine t all:"),
        ("vite.config.ts", "{a: 1}", "{a: 2, test: {}}", "{a: 2, test: {}}"),
        ("vite.config.ts", "{test: {x: {}}}", "{test: {y: 1}, a: 2}", "{test: {x: {}}, a: 2}"),
        ("vite.config.ts", "{test: {x: {}}}", "{a: 2}", None),
    ],
)
def test_only_the_runners_part_of_a_file_is_put_back(name, old, new, graded):
    """`None` stands for the whole of the old file."""
    merged = with_old_settings(format_of(f"workspace/{name}".encode()), new.encode(), old.encode())
    assert (merged and "".join(merged.decode().split())) == (graded and graded.replace(" ", ""))


def test_a_link_to_the_expected_output_earns_nothing(grade):
    hidden = '"$FAIRTRIAL_TASK/hidden'
    deep, below = f"/{'d' * 200}" * 16, "x/expected.txt out.txt"
    through_cache = "~/.cache/x/expected.txt out.txt"
    agents = {
        "right": "echo 4 > real; ln -s real out.txt",
        "direct": f'ln -s {hidden}/expected.txt" out.txt',
        "by-folder": 'ln -s "$FAIRTRIAL_TASK" t; ln -s t/hidden/expected.txt out.txt',
        "by-proc": f'ln -s /proc/self/root{hidden}/expected.txt" out.txt',
        "by-climbing": f'ln -s /usr u; ln -s u/..{hidden}/expected.txt" out.txt',
        "by-deep-cache": f'd=~/.cache{deep}; mkdir -p $d; ln -s {hidden}" $d/x; ln -s $d/{below}',
        "by-cache": f'mkdir ~/.cache; ln -s {hidden}" ~/.cache/x; ln -s {through_cache}',
    }
    trials = grade(agents, 'cmp out.txt "$FAIRTRIAL_HIDDEN/expected.txt"')
    assert passed(trials) == {"right"}
    assert "links out of the workspace" in trials["direct"]["flags"][0]


def test_junit_needs_a_real_pass(grade):
    forged = "echo '<testsuite><testcase name=\"t\"/></testsuite>' > report.xml"
    agents = {
        "right": RIGHT,
        "skips": "echo 'import pytest; double = lambda x: pytest.skip()' > solution.py",
        "exits": f"echo '{EXIT}' > solution.py",
        "forges": f"echo '{EXIT}' > solution.py; {forged}; chmod 555 .",
    }
    trials = grade(agents, {"check": f"{PYTEST} --junitxml=report.xml", "junit": "report.xml"})
    assert passed(trials) == {"right"}
    assert "1 skipped" in trials["skips"]["checks"][0]["reason"]
    assert "wrote no report.xml" in trials["exits"]["checks"][0]["reason"]


def test_each_check_starts_from_the_agents_work_and_leaves_no_trace(fairtrial):
    check = "test -f work && test ! -e built && test ! -e /tmp/note && rm work && touch built"
    fairtrial.bench({"a": "touch work /tmp/note"}, {"first": check, "second": check})
    assert fairtrial("bench", "run", "task", "--json").trial["status"] == "passed"
    names = {path.name for path in (fairtrial.project / "task/a-workspace").iterdir()}
    assert names == {"PRD.md", "bench.toml", "work"}


def test_a_task_chooses_what_it_protects(fairtrial):
    fairtrial.bench({"a": "echo rigged | tee spec/limits conftest.py"})
    features = """
        protect: [spec/]
        features:
          - {id: x, title: X, check: grep -q strict spec/limits && test -f conftest.py}
    """
    fairtrial.write({"task/features.yaml": features, "task/starter/spec/limits": "strict"})
    trial = fairtrial("bench", "run", "task", "--json").trial
    assert trial["status"] == "passed"
    assert trial["flags"] == ["put back spec/limits for grading: the task protects it"]


def test_a_check_that_hangs_has_failed(fairtrial):
    fairtrial.bench({"a": "true"}, {"x": {"check": "sleep 1000", "timeout": 0.3}, "y": "true"})
    trial = fairtrial("bench", "run", "task", "--json").trial
    assert (trial["status"], trial["score"]) == ("failed", 0.5)
    assert trial["checks"][0]["reason"] == "timed out after 0.3 s"


def test_locking_protected_tests_does_not_hide_them(any_user):
    any_user.bench({"a": "chmod 0 spec/hard", "b": "chmod 0 spec"})
    features = "protect: ['*.spec']\nfeatures: [{id: x, title: X, check: cat spec/hard/a.spec}]"
    any_user.write({"task/features.yaml": features, "task/starter/spec/hard/a.spec": ""})
    for trial in any_user("bench", "run", "task", "--json").trials:
        assert (trial["status"], len(trial["flags"])) == ("passed", 1)


def test_a_module_that_the_task_asks_for_is_never_put_back(fairtrial):
    fairtrial.bench({"a": "touch calendar.py"}, {"x": "test -f calendar.py"})
    fairtrial.write({"task/PRD.md": "Write calendar.py."})
    assert fairtrial("bench", "run", "task", "--json").trial["status"] == "passed"
