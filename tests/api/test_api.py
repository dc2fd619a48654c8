"""The Python API, from a script, from pytest and under a running event loop."""

import asyncio
import os
import re
import subprocess
import sys

import pytest
from msgspec import Struct

from fairtrial import api
from tests.support.command import REPOSITORY


@pytest.fixture(autouse=True)
def in_a_scratch_project(fairtrial, monkeypatch):
    monkeypatch.chdir(fairtrial.project)
    for name in list(os.environ):
        monkeypatch.delenv(name)
    for name, value in fairtrial.env.items():
        monkeypatch.setenv(name, value)


class Says(Struct, frozen=True):
    word: str

    def problems(self, environ):
        return []

    def grade(self, work):
        said = self.word in work.reply.text
        return [api.Check("says", said, float(said))]


class BreaksOnce(Struct, frozen=True):
    flag: str
    error: str

    def problems(self, environ):
        return []

    def grade(self, work):
        if not os.path.exists(self.flag):
            os.mkdir(self.flag)
            raise {"outage": api.HarnessError, "bug": KeyError}[self.error]("the judge is down")
        return [api.Check("judged", True, 1.0)]


def test_tasks_are_defined_run_and_read(fairtrial):
    fairtrial.write({"start/name": "world", "start/hidden/expected": "hello world"})
    fairtrial.write({"start/answer": "hello world"})
    graders = [
        api.check('cmp out "$FAIRTRIAL_HIDDEN/expected"', hidden="start/hidden"),
        Says("done"),
    ]
    task = api.task("greet", "hello", files="start", graders=graders)
    agents = {
        "worker": api.command('printf "$(cat) $(cat name)" > out; echo done'),
        "copier": api.command("cat hidden/expected answer > out; echo done"),
    }
    result = api.run([task], agents, api.Options(repeat=2), hidden="start/answer")
    assert {(each.agent, each.passed, each.graded) for each in result.agents} == {
        ("worker", 2, 2),
        ("copier", 0, 2),
    }
    assert "+hello world" in result.diff("greet.worker.2")
    assert api.regrade().json()["agents"] == api.load(result.run_id).json()["agents"]
    assert "worker" in fairtrial("show", result.run_id).stdout


def test_it_works_under_a_running_event_loop():
    async def cell():
        return api.run([api.task("t", "hi", graders=[Says("hi")])], {"echo": api.command("cat")})

    assert asyncio.run(cell()).trial("echo").status == "passed"


@pytest.mark.parametrize("error", ["outage", "bug"])
def test_a_graders_error_repeats_only_the_grading(tmp_path, error):
    task = api.task("t", "", graders=[BreaksOnce(str(tmp_path / "flag"), error)])
    broken = api.run([task], {"a": api.command("date +%N")}, api.Options(retries=0))
    assert (broken.exit_status, broken.trials[0].score, broken.agents[0].graded) == (3, None, 0)
    assert "the judge is down" in broken.trials[0].error
    (tmp_path / "flag").rmdir()
    (mended,) = api.resume(options={"retries": 1}).trials
    assert (mended.status, mended.tries, mended.output) == ("passed", 1, broken.trials[0].output)


def test_a_run_leaves_no_thread_or_open_file_behind():
    def run():
        api.run([api.task("t", "", graders=[api.check("true")])], {"a": api.command("echo")})
        return len(os.listdir("/proc/self/fd"))

    assert run() == run()


def test_a_grader_that_cannot_be_stored_is_refused():
    with pytest.raises(api.InputError, match="top level of a module"):
        api.task("t", "", graders=[lambda work: []])


def test_one_name_is_a_list_of_one(fairtrial):
    agent = api.command("true", reads="/opt/tool", pass_env="KEY")
    assert (agent.reads, agent.pass_env) == (("/opt/tool",), ("KEY",))
    settings = api.agent("pi", tools="read", reads=[fairtrial.home]).settings
    assert (settings.tools, settings.reads) == (("read",), (str(fairtrial.home),))


def run_with(options=None, **more):
    api.run([api.task("t", "")], {"a": api.command("true")}, options, **more)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: api.check(" "), "would always pass"),
        (lambda: api.task("t", "", threshold=80), "from 0 to 1"),
        (lambda: run_with(hidden="misspelt"), "misspelt: is to be hidden, but does not exist"),
        (lambda: run_with(api.Options(network="off")), r"'off' - at `\$.network`"),
        (lambda: run_with(api.Options(allow_hosts="a.example")), "allow_hosts"),
        (lambda: run_with(api.Options(retries=-1)), "retries must be at least 0"),
    ],
)
def test_a_slip_is_refused_before_anything_runs(fairtrial, call, message):
    with pytest.raises(api.InputError, match=message):
        call()
    assert not fairtrial.store.exists()


def test_the_manuals_script_runs(fairtrial):
    script = re.search(
        r"```python\n(.*?)```", (REPOSITORY / "docs/python.md").read_text(), re.DOTALL
    )
    fairtrial.write({"compare.py": script[1]})
    done = subprocess.run(
        [sys.executable, "compare.py"], capture_output=True, text=True, check=True
    )
    assert re.search(r"adds +3/3", done.stdout)
    assert re.search(r"guesses +0/3", done.stdout)


def test_a_graders_second_try_still_has_the_agents_cache(tmp_path):
    graders = [api.check("test -f ~/.cache/index"), BreaksOnce(str(tmp_path / "flag"), "outage")]
    agent = api.command("mkdir ~/.cache; touch ~/.cache/index")
    assert api.run([api.task("t", "", graders=graders)], {"a": agent}).trial("a").status == "passed"
