"""Real runs, watched in a real browser."""

import signal

from playwright.sync_api import expect

from fairtrial.store import Store
from tests.support.command import wait_until


def gated_agents(fairtrial):
    """Two scripts that go on only when the test opens a gate. `slow` never ends."""
    wait = 'gate() { until [ -e "$FAIRTRIAL_PROJECT/gates/$1" ]; do sleep 0.05; done; }; '
    lines = {
        "quick": "echo quick-1; gate a; echo quick-2; gate b; echo 'it works' > made.txt",
        "slow": "echo slow-1; gate a; echo slow-2; gate never",
    }
    gates = fairtrial.project / "gates"
    gates.mkdir()
    agents = {key: {"command": wait + line, "reads": ["gates"]} for key, line in lines.items()}
    fairtrial.bench(agents, {"made": "test -f made.txt"})
    return lambda name: (gates / name).touch()


def pane(page, agent):
    return page.get_by_role("region", name=agent)


def said(page, agent):
    return pane(page, agent).locator(".said")


def test_start_watch_reload_cancel_and_open_a_diff(fairtrial, viewer, page):
    open_gate = gated_agents(fairtrial)
    page.goto(viewer.url)
    page.get_by_role("link", name="Start a run").click()
    page.get_by_label("quick").check()
    page.get_by_label("slow").check()
    page.get_by_label("Prompt").fill("--make it")
    page.get_by_label("Time limit").fill("200")
    page.get_by_role("button", name="Start run").click()

    for agent in ("quick", "slow"):
        expect(said(page, agent)).to_have_text([f"{agent}-1"])
        expect(pane(page, agent)).to_contain_text("--make it")
    open_gate("a")
    for _ in ("streamed", "caught up"):
        for agent in ("quick", "slow"):
            expect(said(page, agent)).to_have_text([f"{agent}-1", f"{agent}-2"])
        page.reload()

    open_gate("b")
    expect(pane(page, "quick").locator(".badge")).to_contain_text("passed")
    page.get_by_role("button", name="Cancel run").click()
    expect(pane(page, "slow").locator(".badge")).to_contain_text("cancelled")
    expect(page.get_by_text("fairtrial resume")).to_be_visible()

    pane(page, "quick").get_by_role("link", name="Open trial").click()
    page.get_by_role("link", name="Diff").click()
    expect(page.locator(".file summary code")).to_have_text("made.txt")
    expect(page.locator("tr.added")).to_contain_text("+it works")
    assert Store(fairtrial.store).run("latest").plan().options.timeout == 200
    assert (fairtrial.project / "task/quick-workspace/made.txt").exists()


def test_a_run_from_a_terminal_appears_streams_and_can_be_cancelled(fairtrial, viewer, page):
    open_gate = gated_agents(fairtrial)
    page.goto(viewer.url)
    expect(page.get_by_text("No runs yet")).to_be_visible()
    run = fairtrial.spawn("bench", "run", "task", "--workers", 1)
    page.get_by_role("link", name="task").click()
    page.get_by_role("link", name="Side by side").click()
    expect(said(page, "quick")).to_have_text(["quick-1"])
    expect(pane(page, "slow")).to_contain_text("Waiting for its turn")
    open_gate("a")
    open_gate("b")
    expect(said(page, "slow")).to_have_text(["slow-1", "slow-2"])
    page.get_by_role("button", name="Cancel run").click()
    assert run.wait() == 130


def test_workspaces_are_created_and_the_preflight_is_shown(fairtrial, viewer, page):
    fairtrial.write({"experiments/app/PRD.md": "Build it.", "experiments/bare/PRD.md": "No."})
    page.goto(viewer.at("new"))
    page.get_by_label("Folder").select_option("experiments/bare")
    page.get_by_role("button", name="Create the standard workspaces").click()
    page.get_by_label("claude").check()
    page.get_by_role("button", name="Start run").click()
    expect(page.get_by_role("alert")).to_contain_text("ANTHROPIC_API_KEY")
    expect(page.get_by_label("claude")).to_be_checked()
    made = [path.parts[-3] for path in fairtrial.project.glob("experiments/*/*/bench.toml")]
    assert made == ["bare"] * 8


def test_stopping_the_viewer_leaves_its_run_ready_to_resume(fairtrial, viewer):
    open_gate = gated_agents(fairtrial)
    run = viewer.json("/api/runs", body={"task": "task", "models": ["quick"]})["id"]
    wait_until(lambda: viewer.json(f"/api/runs/{run}")["trials"][0]["status"] == "running")
    viewer.process.send_signal(signal.SIGINT)
    assert viewer.process.wait() == 0
    assert fairtrial("show", run, "--json", expect=None).trial["status"] == "cancelled"
    open_gate("a")
    open_gate("b")
    assert fairtrial("resume", run, "--json").trial["status"] == "passed"
