"""Reading browser features, and working out how an app starts."""

import json

import pytest

from fairtrial.engine import step
from fairtrial.formats import Findings
from fairtrial.formats.yaml_text import parse_yaml
from fairtrial.grading.browser import launch
from fairtrial.grading.browser.app import App, Line, read_app
from fairtrial.grading.browser.project import Project
from fairtrial.grading.browser.steps import read_steps
from fairtrial.model import Access, Options
from fairtrial.store import Store
from fairtrial.workspace.beneath import write_beneath
from tests.bench.apps import server


def package(needs=False, **scripts):
    return json.dumps({"scripts": scripts, "dependencies": {"a": "1"} if needs else {}})


VITE = 'npm run dev -- --host 127.0.0.1 --port "$PORT"'
STATIC = 'python3 -m http.server "$PORT" --bind 127.0.0.1'
NPM, PIP = "npm install --prefer-offline", "python3 -m pip install"
UVICORN = 'python3 -m uvicorn {} --port "${{PORT:-8000}}"'
PROJECTS = {
    "nested Node": (
        {"app/package.json": package(True, start="node server.js", dev="nodemon")},
        [f"app: {NPM}", "app: npm run start"],
    ),
    "Next": (
        {"package.json": package(start="next start", dev="next dev", build="next build")},
        [".: npm run dev"],
    ),
    "built first": (
        {"package.json": package(start="node dist/main.js", build="tsc")},
        [".: npm run build", ".: npm run start"],
    ),
    "Python with Node tests": (
        {"package.json": package(test="x"), "server.py": "pass", "requirements.txt": "flask"},
        [f".: {PIP} -r requirements.txt", ".: python3 server.py"],
    ),
    "a pnpm workspace": (
        {
            "package.json": package(dev="pnpm --filter site dev"),
            "pnpm-workspace.yaml": "",
            "pnpm-lock.yaml": "",
            "packages/site/package.json": package(True),
        },
        [f".: test -d node_modules || pnpm install || {NPM}", ".: npm run dev"],
    ),
    "a server that runs programs": (
        {"main.py": "app = FastAPI()\nsubprocess.run(['java'])"},
        [f".: {UVICORN.format('main:app')}"],
    ),
    "a server in a package": (
        {"backend/app/main.py": "from app.db import x\napi = FastAPI()", "ui/index.html": "x"},
        [f"backend: {UVICORN.format('app.main:api')}", f"ui: {STATIC}"],
    ),
    "an app that is no package": (
        {
            "pyproject.toml": f"dependencies = [\n'bottle>1', # [web]\n]\n{'a.' * 400_000}a = 1",
            "main.py": "import bottle",
        },
        [f".: test -d .venv || {PIP} . || {PIP} -- 'bottle>1'", ".: python3 main.py"],
    ),
    "front and back": (
        {"frontend/package.json": package(dev="vite"), "backend/main.py": "app = FastAPI()"},
        [f"backend: {UVICORN.format('main:app')}", f"frontend: {VITE}"],
    ),
    "started together": (
        {"package.json": package(dev="concurrently vite x"), "server/server.js": "x"},
        [".: npm run dev"],
    ),
    "pages of a server": (
        {"app.py": "app = Flask(__name__)", "templates/index.html": "x"},
        ['.: python3 -m flask --app app:app run --port "${PORT:-5000}"'],
    ),
    "pages that a back end serves": (
        {"backend/server.js": "static('../frontend')", "frontend/index.html": "x"},
        ["backend: node server.js"],
    ),
    "pages beside a back end": (
        {"backend/server.js": "x", "frontend/index.html": "x"},
        ["backend: node server.js", f"frontend: {STATIC}"],
    ),
    "static among clutter": (
        {
            "index.html": "x",
            "main.py": "print(1)",
            "package.json": "[" * 100_000,
            "node_modules/a/package.json": package(True, start="x"),
            "x\n./server.py": "pass",
        },
        [f".: {STATIC}"],
    ),
}


@pytest.fixture
def stage(tmp_path):
    with step(Store(tmp_path / "store"), Options()) as stage:
        yield stage


def completed(stage, files, app):
    for path, text in files.items():
        write_beneath(stage.lent.path, f"workspace/{path}", text.encode())
    return Project(stage).complete(app, App())


@pytest.mark.parametrize("name", PROJECTS)
def test_an_app_is_detected_where_the_stated_command_is_missing(stage, name):
    files, expected = PROJECTS[name]
    app = completed(stage, files, App(start=Line("node absent.js")))
    lines = (*app.setup, *app.services, app.start)
    assert [f"{line.cwd}: {line.command}" for line in lines] == expected


def test_vite_is_told_the_port_through_any_package_manager(stage):
    app = completed(stage, {"package.json": package(dev="vite")}, App(start=Line("pnpm dev")))
    assert app.start.command == 'pnpm dev --host 127.0.0.1 --port "$PORT"'


def test_an_app_is_found_on_another_port(stage, monkeypatch):
    monkeypatch.setattr(launch, "_PATIENCE", 0)
    stubborn = server("return 'Here'").replace("os.environ.get('PORT', 8081)", "4567")
    app = completed(stage, {"server.py": stubborn}, App("http://127.0.0.1:3000"))
    with launch.running(stage, app, Access()) as up:
        assert up.url == "http://127.0.0.1:4567"
    assert stage.context.flags == ["the app listens on port 4567, not 3000"]


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        ({"server.py": "import time; time.sleep(600)"}, "did not answer .* within 0.1 s"),
        ({"notes.txt": ""}, "There is no start command"),
    ],
)
def test_a_silent_or_missing_app_has_not_started(stage, files, reason):
    app = completed(stage, files, App(ready_timeout=0.1))
    with pytest.raises(launch.NotStarted, match=reason), launch.running(stage, app, Access()):
        pass


def test_values_are_read_as_typed_and_long_waits_are_honoured():
    found = Findings()
    text = """
        app: {port: "8100", start: [node, my app.js], env: {DEBUG: 1}, timeout_seconds: 180}
        steps:
          - {action: Fill, text: 1.10}
          - {action: wait_for_text, text: no, timeout: 180000}
    """
    document = parse_yaml(text, "features.yaml")
    app, (fill, wait) = read_app(document["app"], found), read_steps(document, found)
    assert (app.url, app.start.command) == ("http://127.0.0.1:8100", "node 'my app.js'")
    assert (app.env, app.ready_timeout) == ({"DEBUG": "1"}, 180)
    assert (fill.action, fill.text, wait.text, wait.timeout) == ("fill", "1.10", "no", 180_000)
    assert found.problems == found.warnings == []


def test_every_problem_in_the_features_is_named_before_any_agent_runs(fairtrial):
    fairtrial.bench({"a": "true"})
    text = """
        app:
          url: https://example.com
          cwd: ../other
          setup: [{cwd: x}]
        features:
          - id: a
            title: A
            steps:
              - clik
              - {action: click}
              - {action: open, url: "file:///etc/passwd"}
              - {action: wait_for_text, text: x, timeout: 3s, exactly: true}
          - {id: b, title: B, judge: false}
          - {id: c, title: C, judge: false, steps: [snapshot]}
          - {id: d, title: D, check: "true", steps: [open]}
    """
    fairtrial.write({"task/features.yaml": text})
    said = fairtrial("bench", "run", "task", expect=2).stderr
    for problem in (
        ":2: 'url' must be a local address",
        ":3: 'cwd' must be a folder in the workspace",
        ":4: an item of 'setup' has no 'command'",
        "Did you mean 'click'?",
        ":10: the action 'click' needs 'index' or",
        ":11: 'url' must be a path",
        ":12: 'timeout' must be a number",
        "Did you mean 'exact'?",
        ":13: with 'judge: false' the steps decide, but there are none",
        ":14: with 'judge: false' this passes on any page",
        ":15: 'steps' cannot stand beside",
    ):
        assert problem in said


def test_checks_alone_load_nothing_of_the_browser_judge(fairtrial):
    fairtrial.bench({"a": "true"}, {"x": "true"})
    loaded = fairtrial("bench", "run", "task", env={"PYTHONVERBOSE": "1"}).stderr
    assert "fairtrial.grading.checks" in loaded
    assert not any(name in loaded for name in ("grading.browser", "grading.judge", "playwright'"))
