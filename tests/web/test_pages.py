"""Stored runs, in the viewer and in the report."""

import re

import pytest
from PIL import Image
from playwright.sync_api import expect

from fairtrial.model import Check, Event, Provenance, Usage
from fairtrial.report.pages.report import html_report
from fairtrial.store import Store
from tests.support.stored_runs import record, results, store_run, write_transcript

TRIAL = "task-0.strong.1"


@pytest.fixture
def store(fairtrial):
    return Store(fairtrial.store)


@pytest.fixture
def suite(store):
    evidence = {
        "checks": (
            Check("looks right", True, 1.0, "The list is shown.", files=("shots/a b.png",)),
        ),
        "flags": ("put back conftest.py",),
        "provenance": Provenance(hosts=("packages.example",)),
    }
    strong = results("strong", [True] * 12, usage=Usage(900, 80, 0.5), **evidence)
    weak = results("weak", [True] * 2 + [False] * 10, usage=Usage(90, 8, 0.05))
    folder = store_run(store, strong + weak, title="nightly suite", sandbox="none")
    (folder.trial(TRIAL) / "shots").mkdir()
    Image.new("RGB", (40, 30), "teal").save(folder.trial(TRIAL) / "shots/a b.png")
    call = Event("tool_call", tool="bash", arguments={"command": "ls", "timeout": 77})
    write_transcript(folder, TRIAL, [call, Event("tool_result", "no such file", failed=True)])
    return folder


@pytest.fixture(params=["viewer", "report"])
def open_run(request, fairtrial, page):
    """Opens a run in the viewer, or in a report that may fetch nothing."""

    def in_report(folder):
        fairtrial("report", folder.id, "--format", "html", "--output", "out/report.html")
        page.on(
            "request",
            lambda sent: sent.url.startswith(("file:", "data:")) or fetched.append(sent.url),
        )
        page.goto((fairtrial.project / "out/report.html").as_uri())

    def in_viewer(folder):
        page.goto(request.getfixturevalue("viewer").at("runs", folder.id))

    fetched = []
    yield in_report if request.param == "report" else in_viewer
    assert not fetched


def is_drawn(image):
    image.scroll_into_view_if_needed()
    expect(image).to_have_js_property("naturalWidth", 40)


def test_from_the_leaderboard_to_the_evidence(suite, open_run, page):
    open_run(suite)
    expect(page.get_by_text("strong is better than weak on 12 tasks, by 83 points")).to_be_visible()
    expect(page.get_by_text("No sandbox.")).to_be_visible()
    expect(page.locator(".leaderboard tbody tr")).to_contain_text(["100%76\u2013100%", "2/12"])
    expect(page.get_by_role("img", name="Pass rate against cost").locator("circle")).to_have_count(
        2
    )
    page.get_by_label("Show").select_option("Mixed results")
    expect(page.locator(".grid tbody tr")).to_have_count(10)

    page.get_by_role("link", name="Compare").click()
    page.get_by_text("10 tasks that only strong passed").click()
    expect(page.locator(".tasks li")).to_have_count(10)

    page.get_by_role("link", name="Overview").click()
    page.get_by_role("link", name="strong, task-0, attempt 1: passed").click()
    for text in ("The list is shown.", "put back conftest.py", "packages.example"):
        expect(page.get_by_text(text)).to_be_visible()
    is_drawn(page.get_by_alt_text("a b.png"))
    page.get_by_role("link", name="Transcript", exact=True).click()
    page.get_by_text("bash").click()
    expect(page.get_by_text("77", exact=True)).to_be_visible()
    expect(page.locator(".failed pre")).to_have_text("no such file")


def test_an_ml_run_shows_scores_splits_plots_and_code(fairtrial, store, open_run, page):
    fairtrial.write({"output/train.py": "fit(everything)"})
    Image.new("RGB", (40, 30), "teal").save(fairtrial.project / "output/roc.png")
    ml = {
        "output_dir": str(fairtrial.project / "output"),
        "plots": ["roc.png"],
        "code": ["train.py"],
        "metric": "ACC",
        "best_iteration": 2,
        "test": {"ACC": 0.875},
        "iterations": [
            {"iteration": n, "status": "success" if score else "failed", "selection": score}
            for n, score in enumerate([0.7, None, 0.9])
        ],
        "splits": [{"name": "split_0", "rows": {"train": 1234}}],
    }
    open_run(store_run(store, [record()], door="ml", result={"ml": ml}))
    expect(page.locator(".tiles")).to_contain_text("0.875")
    expect(page.get_by_role("img", name="ACC over iterations").locator(".point")).to_have_count(2)
    expect(page.get_by_text("1,234")).to_be_visible()
    is_drawn(page.get_by_alt_text("roc.png"))
    page.get_by_text("train.py").click()
    expect(page.get_by_text("fit(everything)")).to_be_visible()


def tab_to(page, name):
    for _ in range(40):
        page.keyboard.press("Tab")
        focused = page.evaluate(
            "document.activeElement.ariaLabel ?? document.activeElement.innerText"
        )
        if re.match(name, focused):
            return
    pytest.fail(f"Tab never reaches {name}")


def test_it_works_by_keyboard(suite, store, viewer, page):
    store_run(store, [record()], title="another", door="bench")
    page.goto(viewer.url)
    expect(page.locator(".history tbody tr")).to_have_count(2)
    page.keyboard.press("/")
    page.keyboard.type("WEAK night")
    expect(page.locator(".history tbody tr")).to_have_count(1)
    for name, then in [
        ("nightly", "Leaderboard"),
        ("strong, task-0,", "The list is shown."),
        ("Transcript", "bash"),
        ("bash", "77"),
    ]:
        tab_to(page, name)
        page.keyboard.press("Enter")
        expect(page.get_by_text(then, exact=True)).to_be_visible()


def test_a_run_is_compared_with_an_earlier_one(suite, store, viewer, page):
    later = store_run(store, results("strong", [False] * 12))
    page.goto(viewer.at("runs", later.id, "compare"))
    expect(page.get_by_text("has only one agent")).to_be_visible()
    page.get_by_label("Against").select_option(suite.id)
    expect(page.get_by_text("strong is worse than its baseline on 12 tasks")).to_be_visible()


def test_no_page_is_wider_than_a_phone(store, viewer, page):
    long = "x" * 300
    trials = [record(long, f"{long}{n}", output=long, flags=(long,), seconds=n) for n in range(9)]
    run = store_run(store, trials, title=long).id
    page.set_viewport_size({"width": 360, "height": 700})
    tabs = ["overview", "side", "compare", f"trials/{trials[0].id}"]
    for path in [(), *(("runs", run, tab) for tab in tabs)]:
        page.goto("about:blank")
        page.goto(viewer.at(*path))
        expect(page.locator(".card").first).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") == 360, path


def test_a_long_transcript_is_read_in_pages(suite, viewer, page):
    write_transcript(suite, TRIAL, [Event("text", f"line {n} {'.' * 999}") for n in range(1000)])
    page.goto(viewer.at("runs", suite.id, "trials", TRIAL, "transcript"))
    lines = page.locator(".said")
    expect(lines.first).to_contain_text("line 0 ")
    first = lines.count()
    page.get_by_role("button", name="Show more").click()
    expect(lines.nth(first)).to_contain_text(f"line {first} ")
    page.get_by_role("button", name="Skip to the end").click()
    expect(lines.last).to_contain_text("line 999 ")
    assert lines.count() < 200


def test_a_full_report_keeps_failures_and_says_what_it_left_out(store, page, tmp_path):
    folder = store_run(store, results("a", [True] * 20 + [False], output="words " * 500))
    (tmp_path / "report.html").write_text(html_report(store, folder, room=10_000))
    page.goto((tmp_path / "report.html").as_uri())
    page.get_by_role("link", name="task-20, attempt 1: failed").click()
    expect(page.get_by_text("Final answer")).to_be_visible()
    page.go_back()
    page.get_by_role("link", name="task-9, attempt 1: passed").click()
    expect(page.get_by_text("left out to keep the report small")).to_be_visible()
