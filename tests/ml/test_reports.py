import subprocess

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from msgspec.structs import replace

from fairtrial.ml.metrics import Predictions, intervals, scores, trivial
from fairtrial.ml.reports.content import IterationReport, SplitScores
from fairtrial.ml.reports.document import number
from fairtrial.ml.reports.markdown import plain, write_markdown
from fairtrial.ml.reports.pdf import write_pdf

MARKDOWN = MarkdownIt().enable(["table", "strikethrough"])
HOSTILE = [
    '#panic("typst") #read("/etc/passwd") $x^2$ @label */ ] \\',
    "<script>alert(1)</script> ![x](x.png) [y](javascript:y) &amp; `z` **b** _i_ ~~s~~",
    "# heading",
    "1. list",
    "| a | b |",
    "---",
]


def predictions(classes, rows, seed):
    random = np.random.default_rng(seed)
    if not classes:
        truth = random.gamma(5, 7, rows)
        return Predictions(truth, truth + random.normal(0, 5, rows))
    truth = random.integers(classes, size=rows)
    odds = np.exp(random.normal(size=(rows, classes)) + 2 * np.eye(classes)[truth])
    return Predictions(truth, odds.argmax(1), odds / odds.sum(1)[:, None], range(classes))


def report(classes, **changes):
    train, validation, selection, test = (predictions(classes, 150, seed) for seed in range(4))
    chance = scores(trivial(train.truth, test))
    base = IterationReport(
        run_id="run-1",
        dataset="my_data",
        agent="pi",
        model="some-model",
        task_type=test.task_type,
        metric="AUROC" if classes else "MAE",
        class_names={k: f"kind {k}" for k in range(classes)},
        iteration=2,
        is_best=True,
        steps={"model_architecture": {"architecture": "A forest.", "hyperparameters": None}},
        splits=(
            SplitScores("train", 150, scores(train), predictions=train),
            SplitScores("validation", 150, scores(validation), predictions=validation),
            SplitScores("selection", 150, scores(selection)),
            SplitScores("test", 150, scores(test), intervals(test), chance, test),
        ),
        history={0: 0.8, 1: None, 2: 0.9, 3: 0.85},
    )
    return replace(base, **changes)


def text_of(pdf):
    return subprocess.check_output(["pdftotext", "-layout", pdf, "-"], text=True)


def shown(markdown):
    """The text that a reader sees, and the kinds of markup around it."""
    blocks = MARKDOWN.parse(markdown)
    pieces = [piece for block in blocks for piece in block.children or ()]
    text = "".join("\n" if piece.type == "hardbreak" else piece.content for piece in pieces)
    return text, {token.type for token in blocks + pieces}


@pytest.mark.parametrize(
    ("classes", "plots"),
    [
        (0, {"predicted_vs_actual", "residuals", "residual_histogram"}),
        (2, {"roc", "precision_recall", "confusion"}),
        (4, {"roc", "precision_recall", "confusion"}),
    ],
)
def test_both_forms_have_the_scores_and_the_plots_of_the_task(tmp_path, classes, plots):
    content = report(classes)
    pdf = write_pdf(content, tmp_path)
    markdown = (tmp_path / "markdown/run_report_iter_2.md").read_text()
    files = {f"iteration_2_{name}.png" for name in plots | {"score_over_iterations"}}
    assert pdf == tmp_path / "pdf/iteration_2.pdf"
    assert {path.name for path in (tmp_path / "pdf/plots").iterdir()} == files
    assert all(f"(../pdf/plots/{name})" in markdown for name in files)
    test = content.splits[-1]
    for text in (markdown, text_of(pdf)):
        assert "A forest." in text and "some-model" in text and "Figure 4" in text
        assert "Hyperparameters" not in text
        for name, score in test.scores.items():
            [row] = [line for line in text.splitlines() if line.lstrip("| ").startswith(f"{name} ")]
            low, high = map(number, test.intervals[name])
            expected = [number(score), low, "to", high, number(test.trivial[name])]
            assert row.replace("|", " ").split()[-5:] == expected


def test_what_an_agent_or_a_dataset_says_stays_text(tmp_path):
    content = report(
        3,
        dataset="<b>#data</b>",
        class_names={0: "$\\oops$", 1: "_hidden", 2: "猫"},
        steps={"data_exploration": {"<i>": "\n".join(HOSTILE), "bytes": "a\x1b[2Jb\ud800"}},
        notes=(HOSTILE[1],),
    )
    pdf = text_of(write_pdf(content, tmp_path))
    text, markup = shown((tmp_path / "markdown/run_report_iter_2.md").read_text())
    for line in [*HOSTILE, "<b>#data</b>", r"a\x1b[2Jb\ud800"]:
        assert line in text
        assert "".join(line.split()) in "".join(pdf.split())
    assert not markup & {"html_inline", "html_block", "link_open", "code_inline", "hr", "em_open"}


@settings(derandomize=True, deadline=None, max_examples=300, database=None)
@given(st.text("a1 \n\\`*_[]()<>&;|~#!-+=.:/", min_size=1, max_size=14))
def test_any_text_is_shown_as_it_was_written(text):
    seen, markup = shown(plain(text))
    assert seen == "\n".join(filter(None, map(str.strip, text.splitlines())))
    assert markup <= {"paragraph_open", "paragraph_close", "inline", "text", "hardbreak"}


def test_a_failed_iteration_has_a_short_report_that_says_why(tmp_path):
    steps = {"model_training": {"training_summary": "ACGT" * 1_000_000}}
    failed = report(
        0, splits=(), is_best=False, history={2: None}, failure="no train.py", steps=steps
    )
    text = text_of(write_pdf(failed, tmp_path))
    assert "The iteration failed: no train.py" in text
    assert "[cut]" in text
    assert text.count("\f") <= 3
    assert not list((tmp_path / "pdf/plots").iterdir())


def test_rows_of_one_class_have_no_curves(tmp_path):
    rows = Predictions(np.array([1]), np.array([1]), np.array([[0.2, 0.8]]), (0, 1))
    splits = (SplitScores("validation", 1, scores(rows), predictions=rows),)
    assert "n/a" in text_of(write_pdf(report(2, splits=splits, history={}), tmp_path))
    assert [p.name for p in (tmp_path / "pdf/plots").iterdir()] == ["iteration_2_confusion.png"]


def test_the_markdown_needs_no_plots(tmp_path):
    text = write_markdown(report(0), tmp_path).read_text()
    assert "| MAE ↓ |" in text
    assert "![" not in text


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0.99972, "0.9997"),
        (1, "1.000"),
        (12.346, "12.35"),
        (123456.7, "123,457"),
        (2e-5, "2.000e-05"),
    ],
)
def test_figures_keep_their_meaning_when_rounded(value, text):
    assert number(value) == text
