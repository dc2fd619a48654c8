"""What an agent wrote stays text, in the viewer, in the report and on a terminal."""

import pytest
from playwright.sync_api import expect

from fairtrial.store import Store
from tests.support.stored_runs import record, store_run

MARKUP = "</script><script>window.owned=1</script><img src=x onerror=window.owned=1><!--"
AGENT = f"""
    printf '%s\\n' '{MARKUP}'
    printf '\\033]0;owned\\007\\033[2J\\033[31mred\\033[0m\\n'
    echo '{MARKUP}' > '<img src=x onerror=window.owned=1>.html'
    printf '\\033[2J%s' '{MARKUP}' >&2
    exit 1
"""


@pytest.fixture
def run(fairtrial):
    check = "cat ./*.html; printf '\\033[2J'; exit 1"
    fairtrial.bench({"<b>\x1b[2Jbad": AGENT, "good": "true"}, {"<script>": check})
    result = fairtrial("bench", "run", "task", "--json")
    return result.json["run_id"], result.by_agent["<b>\x1b[2Jbad"]["id"]


def test_no_page_is_affected(run, fairtrial, viewer, page):
    run_id, trial = run
    fairtrial("report", run_id, "--output", "report.html")
    shown = {
        "overview": "<b>",
        "compare": "<b>",
        "side": MARKUP,
        f"trials/{trial}/checks": MARKUP,
        f"trials/{trial}/transcript": "\\u{1b}]0;owned\\u{7}\\u{1b}[2Jred",
        f"trials/{trial}/diff": "<img src=x onerror=window.owned=1>.html",
    }
    for start in (viewer.url, (fairtrial.project / "report.html").as_uri()):
        for path, text in shown.items():
            page.goto(f"{start}#/runs/{run_id}/{path}")
            expect(page.locator("main")).to_contain_text(text)
            assert page.locator("main :is(script, img, b)").count() == 0
            assert page.evaluate("window.owned") is None


def test_no_terminal_is_affected(run, fairtrial):
    for kind in ("markdown", "csv", "junit", "html"):
        assert "\x1b" not in fairtrial("report", "latest", "--format", kind).stdout
    printed = fairtrial("compare", "latest").stdout
    assert "\\x1b[2Jbad" in printed
    assert "\x1b" not in printed


def test_html_and_svg_evidence_opens_as_text(fairtrial, viewer, page):
    trial = record()
    folder = store_run(Store(fairtrial.store), [trial])
    source = '<svg xmlns="http://www.w3.org/2000/svg"><script>window.owned=1</script></svg>'
    for name in ("made.svg", "made.html", "made.png"):
        (folder.trial(trial.id) / name).write_text(source)
        path = f"/api/runs/{folder.id}/trials/{trial.id}/files/{name}"
        page.goto(f"http://127.0.0.1:{viewer.port}{path}?{viewer.query}")
        assert page.locator("script").count() == 0
        assert name == "made.png" or page.inner_text("body") == source


def test_the_page_itself_cannot_turn_text_into_markup(viewer, browser):
    with browser.new_context() as context:
        page = context.new_page()
        page.goto(viewer.url)
        attempt = "() => { try { document.body.innerHTML = '<b>' } catch (e) { return e.name } }"
        assert page.evaluate(attempt) == "TypeError"
