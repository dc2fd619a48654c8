"""The README's commands run as they are written, and the manual's links lead somewhere."""

import re
import subprocess

import pytest

from tests.install.kit import BIN
from tests.support.command import REPOSITORY

PAGES = [*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/*.md")]
PAGES += REPOSITORY.glob("examples/*/README.md")
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
BLOCKS = [
    text
    for language, text in FENCED.findall((REPOSITORY / "README.md").read_text())
    if language == "sh" and not text.startswith("make ")
]
MEANT_TO_FAIL = "fairtrial eval suites"


def test_the_readme_has_a_block_for_each_door():
    assert re.findall(r"fairtrial init (\w+)", "".join(BLOCKS)) == ["bench", "eval", "ml"]


@pytest.mark.parametrize("block", BLOCKS, ids=lambda block: block.partition("\n")[0])
def test_a_block_of_the_readme_runs_in_an_empty_folder(fairtrial, block):
    fairtrial.put_on_path(BIN)
    for line in block.splitlines():
        ended = subprocess.run(
            line,
            shell=True,
            cwd=fairtrial.project,
            env=fairtrial.env,
            capture_output=True,
            text=True,
        )
        assert ended.returncode == int(line.startswith(MEANT_TO_FAIL)), (line, ended.stderr)
    if "ml run" in block:
        assert float(re.search(r"Test ACC: ([\d.]+\d)", ended.stdout)[1]) > 0.8
        report = fairtrial.project / re.search("Report: (.*)", ended.stdout)[1]
        assert report.read_bytes().startswith(b"%PDF")


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    prose = re.sub(r"`[^`]*`", "", FENCED.sub("", page.read_text()))
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose):
        path, _, anchor = link.partition("#")
        yield link, (page.parent / path).resolve() if path else page, anchor


def test_every_link_leads_to_a_file_and_a_heading():
    broken = [
        f"{page.relative_to(REPOSITORY)}: {link}"
        for page in PAGES
        for link, target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert not broken, "\n".join(broken)


def test_the_readme_leads_to_every_page():
    linked = {target for _, target, _ in links(REPOSITORY / "README.md")}
    assert set(REPOSITORY.glob("docs/*.md")) <= linked
