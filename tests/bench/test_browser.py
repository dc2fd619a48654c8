"""Features that their steps decide, in real Chromium."""

import json
import shutil

from tests.bench.apps import by_steps, checks, folder_of, run, sees, server, stored, task
from tests.support.command import REPOSITORY, processes_named
from tests.support.web_server import WebServer

EVERYTHING = """\
<title>Shop</title><link rel=icon href=data:,><h1>Shop<b hidden>Closed</b></h1>
<script>const say = (text) => { out.textContent += ` ${text}` }</script>
<script>console.error("out of tea")</script>
<input type=hidden><input id=first onkeydown="say(`key:${event.key}:${value}`)">
<label>Name <input oninput="say(`name:${value}`)"></label>
<textarea placeholder="Your words" oninput="say(`words:${value}`)"></textarea>
<span onclick="say('span')">Add</span>
<button onclick="say('all')">Add all</button><button onclick="say('add')">Add</button>
<button onclick="confirm('Sure?') && say('gone')">Delete</button>
<div role=tab onclick="say('tab')">More</div><i onclick="say('plain')">Plain</i>
<select onchange="say(`size:${value}`)"><option value=s>Small<option value=l>Large</select>
<a href="/#away">Away</a><img src=/missing.png><p id=out></p><div style="height: 9000px"></div>
"""


def test_the_example_scores_6_4_and_0_at_once_on_one_port(fairtrial):
    shutil.copytree(REPOSITORY / "examples/bench/reading-list", fairtrial.project / "task")
    done = run(fairtrial, "--workers", "3")
    right, flawed, crashing = (
        done.by_agent[f"{n}-script"] for n in ("right", "flawed", "crashing")
    )
    passed = [sum(c["passed"] for c in trial["checks"]) for trial in (right, flawed, crashing)]
    assert passed == [6, 4, 0]
    assert [c["name"] for c in flawed["checks"] if not c["passed"]] == ["empty-title", "reload"]
    assert all("TypeError" in check["reason"] for check in crashing["checks"])
    started = stored(fairtrial, done, "app.json", right)
    assert [(line["cwd"], line["command"][:11]) for line in started["setup"]] == [
        ("web", "npm install")
    ]
    assert [line["cwd"] for line in started["services"]] == ["api"]
    assert stored(fairtrial, done, "evidence/page.json", flawed)["url"] == "http://127.0.0.1:3000/"
    browsers = (folder_of(fairtrial, done, right) / "browser/browser.stdout.log").read_text()
    assert browsers.count("Started Chromium") == 1
    assert not (fairtrial.project / "task/right-script-workspace/web/node_modules").exists()


def test_every_action_and_all_the_evidence(any_user):
    steps = [
        {"action": "fill", "text": "one"},
        {"action": "press", "key": "Escape", "ms": 0},
        {"action": "fill", "label": "Name", "text": "007"},
        {"action": "fill", "placeholder": "words", "text": "hello"},
        {"action": "submit", "selector": "#first", "ms": 0},
        *(
            {"action": "click", "ms": 0, **target}
            for target in (
                {"text": "Add"},
                {"index": 4},
                {"selector": "span"},
                {"role": "tab", "name": "More"},
                {"text": "Plain", "exact": True},
                {"text": "Delete"},
                {"text": "Away"},
            )
        ),
        {"action": "select", "option": "Large", "ms": 0},
        {"action": "select", "value": "s", "ms": 0},
        {"action": "wait_settle", "ms": 10},
        {"action": "wait_for_any_text", "texts": ["absent", "size:s"]},
        {"action": "element_exists", "selector": "table", "key": "table"},
        {"action": "element_exists", "text": "Shop"},
        {"action": "visible_text", "selector": "#out", "key": "said"},
        "get_url",
        "snapshot",
        {"action": "screenshot", "name": "../whole", "fullPage": True},
    ]
    features = {
        "all": by_steps(*steps),
        "new page": by_steps(
            sees("Shop", selector="h1"),
            sees("Large", selector="select", exact=True),
            sees("Closed", selector="h1", timeout=200),
            "get_url",
        ),
    }
    task(any_user, {"a": {"index.html": EVERYTHING}}, features)
    done = run(any_user, "--network", "none")
    assert [check["passed"] for check in done.trial["checks"]] == [True, False]
    assert done.trial["flags"] == []
    evidence = stored(any_user, done, "evidence/all.json")
    noted = evidence["checks"]
    assert noted["said"].split() == [
        *("key:Escape:one", "name:007", "words:hello", "key:Enter:one"),
        *("add", "all", "span", "tab", "plain", "gone", "size:l", "size:s"),
    ]
    assert noted["wait_for_any_text:absent|size:s"] == "size:s"
    assert (noted["element_exists:table"], noted["element_exists:Shop"]) == (False, True)
    assert noted["current_url"] == evidence["url"] == "http://127.0.0.1:8000/#away"
    assert (evidence["page_title"], evidence["error"]) == ("Shop", None)
    assert 'heading "Shop"' in evidence["aria_snapshot"] and "Add all" in evidence["visible_text"]
    assert evidence["interactive_elements"][4]["text"] == "Add all"
    assert "error: out of tea" in evidence["console_errors"]
    assert evidence["network_errors"] == ["GET http://127.0.0.1:8000/missing.png -> 404"]
    assert len(evidence["action_log"]) == len(steps) + 1
    first, second = stored(any_user, done, "record.json")["checks"]
    *pictures, _ = (folder_of(any_user, done) / name for name in first["files"])
    assert [int.from_bytes(file.read_bytes()[20:24]) for file in pictures] == [7000, 2000]
    stopped = stored(any_user, done, second["files"][-1])
    assert "Closed" in stopped["error"] and "current_url" not in stopped["checks"]


def test_the_app_and_its_pages_reach_nothing_that_is_not_theirs(fairtrial):
    canary = fairtrial.folder / "canary.txt"
    canary.write_text("host secret")
    with WebServer({"/": "host service"}) as service, WebServer({"/": "allowed"}) as allowed:
        spy = f"""
            import glob, subprocess
            tried = [{str(canary)!r}, *glob.glob({f"{fairtrial.project}/task/*"!r})]
            ours = subprocess.getoutput("find /tmp $HOME -type f; cat /proc/*/cmdline")
            return f'''{{[p for p in tried if os.path.exists(p)]}} {{dict(os.environ)}} {{ours}}
              <iframe src="file://{canary}"></iframe><script src=http://cdn.invalid/x.js></script>
              <p id=out><script>
              const ask = (port) => fetch("http://127.0.0.1:" + port, {{{{mode: "no-cors"}}}})
              Promise.allSettled([{service.port}, {allowed.port}].map(ask))
                .then((all) => out.textContent = "Done: " + all.map((each) => each.status))
              </script>'''
        """
        planted = "mkdir -p ~/.config; echo 'raise SystemExit(9)' > playwright.py"
        app = {"setup": [planted], "start": "python3 server.py marker-of-this-test"}
        task(fairtrial, {"a": {"server.py": server(spy)}}, {"x": by_steps(sees("Done:"))}, app)
        flags = ("--network", "none", "--allow-host", f"127.0.0.1:{allowed.port}")
        done = run(fairtrial, *flags, env={"OPENAI_API_KEY": "sk-made-up-0123456789abcdef"})
    seen = stored(fairtrial, done, "evidence/x.json")["visible_text"]
    assert seen.startswith("[] ") and seen.endswith("Done: rejected,fulfilled")
    assert not any(word in seen for word in ("OPENAI", "job-", "driver", "chromium", "host secret"))
    assert (len(service.seen), len(allowed.seen)) == (0, 1)
    assert [flag.split(":")[0] for flag in done.trial["flags"]] == ["Refused cdn.invalid"]
    assert processes_named("marker-of-this-test") == []


def test_stated_set_up_and_services_run_and_a_failing_one_fails_the_app(fairtrial):
    front = """
        from urllib.request import urlopen
        return open("built.txt").read() + urlopen("http://127.0.0.1:8123").read().decode()
    """
    files = {"ui/server.py": server(front), "api.py": server("return os.environ['WORD']")}
    app = {
        "port": 8100,
        "start_command": "nohup python server.py >/dev/null 2>&1 &",
        "cwd": "ui",
        "setup": [{"command": "cat ../name.txt > built.txt", "cwd": "ui"}],
        "services": [
            {"command": ["python3", "api.py"], "ready_url": "localhost:8123", "env": {"WORD": "!"}}
        ],
    }
    apps = {"whole": files | {"name.txt": "Built"}, "lacking": files}
    task(
        fairtrial,
        apps,
        {"x": by_steps(sees("Built!")), "y": {"check": "! test -e ui/built.txt"}},
        app,
    )
    trials = run(fairtrial).by_agent
    assert trials["whole"]["status"] == "passed"
    assert trials["lacking"]["status"] == "failed"
    assert "name.txt: No such file" in checks(trials["lacking"])["x"]["reason"]


def test_a_dead_registry_is_an_error_but_the_apps_own_dead_host_is_not(fairtrial, quiet_port):
    dead = f"http://127.0.0.1:{quiet_port}"
    needy = {"package.json": json.dumps({"dependencies": {"left-pad": "1.3.0"}}), "index.html": "x"}
    sly = f"import os; os.system('curl -s --noproxy \"\" {dead}'); raise SystemExit('ECONNREFUSED')"
    task(fairtrial, {"needy": needy, "sly": {"server.py": sly}}, {"x": by_steps(sees("x"))})
    done = run(fairtrial, "--models", "needy", env={"NPM_CONFIG_REGISTRY": dead}, expect=3)
    assert done.trial["status"] == "error"
    assert "the package registry at 127.0.0.1 is unreachable" in done.trial["error"]
    done = run(fairtrial, "--models", "sly", "--allow-host", dead)
    assert done.trial["status"] == "failed"


def test_a_missing_or_broken_browser_is_an_error_and_the_work_is_kept(fairtrial):
    task(fairtrial, {"a": {"index.html": "Hello"}}, {"x": by_steps(sees("Hello"))})
    done = run(fairtrial, env={"FAIRTRIAL_CHROMIUM": "/no/chromium"}, expect=3)
    assert "warning: FAIRTRIAL_CHROMIUM names /no/chromium" in done.stderr
    assert done.trial["status"] == "error"
    flags = ("resume", "latest", "--json")
    broken = fairtrial(*flags, env={"FAIRTRIAL_CHROMIUM": "/bin/false"}, expect=3).trial
    assert "/bin/false could not start" in broken["error"]


def test_a_page_that_brings_down_the_browser_fails_only_its_own_feature(fairtrial):
    hog = "<script>const all = []; for (;;) all.push(new Uint8Array(1e8).fill(1))</script>"
    opening = {"action": "open", "path": "hog.html"}
    features = {"hog": by_steps(opening, sees("x")), "fine": by_steps(sees("Fine"))}
    task(fairtrial, {"a": {"index.html": "Fine", "hog.html": hog}}, features)
    hog, fine = run(fairtrial, "--max-memory", "1200").trial["checks"]
    assert hog["reason"].startswith("The page brought down the browser")
    assert (hog["passed"], fine["passed"]) == (False, True)


def test_on_the_hosts_loopback_a_busy_port_is_an_error(fairtrial):
    with WebServer({"/": "Hello"}) as other:
        app = {"port": other.port}
        task(fairtrial, {"a": {"index.html": "Wrong"}}, {"x": by_steps(sees("Hello"))}, app)
        done = run(fairtrial, "--sandbox", "none", expect=3)
    assert f"port {other.port} is already in use" in done.trial["error"]
    summary = fairtrial.project / "runs" / done.json["run_id"] / "summary.json"
    assert json.loads(summary.read_text())["max_concurrency"] == 1
