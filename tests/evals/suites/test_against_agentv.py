"""The same suites through npm's AgentV 4.42.4, with no network, and through fairtrial."""

import json
import subprocess
from pathlib import Path

import pytest

from tests.support.command import TOOLS

SUITES = Path(__file__).with_name("compared")

DIFFERENCES = {
    # A script that crashes is no pass, even negated.
    "negated-crash": (1, 0),
    # A call past the end of an `exact` trajectory costs a check.
    "exact-with-an-extra-call": (1, 2 / 3),
    # A turn with nothing to check is left out of the score.
    "unchecked-turn": (0.5, 0),
    # An item that the judge leaves out is not met.
    "item-left-out": (1, 0.5),
}


def scores(folder):
    with open(folder / "index.jsonl") as lines:
        rows = list(map(json.loads, lines))
    return {(row["test_id"], row["target"]): row["score"] for row in rows}


def test_scores_are_the_same_but_for_the_listed_differences(fairtrial):
    fairtrial.put_on_path(TOOLS / "node/bin", TOOLS / "agentv/bin")
    project = fairtrial.project
    subprocess.run(["cp", "-R", f"{SUITES}/.", project], check=True)
    subprocess.run(["git", "init", "-q"], cwd=project, env=fairtrial.env, check=True)
    suites = sorted(path.name for path in project.glob("*.eval.yaml"))
    assert len(suites) >= 20
    fairtrial.env["COLOUR"] = "teal"

    fairtrial("eval", *suites, "--output", "../ours", expect=1)
    offline = ["bwrap", "--die-with-parent", "--dev-bind", "/", "/", "--unshare-net"]
    agentv = [*offline, "agentv", "eval", *suites, "--output", "../theirs"]
    subprocess.run(agentv, cwd=project, env=fairtrial.env, capture_output=True)

    ours, theirs = scores(fairtrial.folder / "ours"), scores(fairtrial.folder / "theirs")
    assert ours.keys() == theirs.keys()
    differing = {
        test: (theirs[test, target], score)
        for (test, target), score in ours.items()
        if score != pytest.approx(theirs[test, target])
    }
    assert differing == DIFFERENCES
    assert len({round(score, 3) for score in ours.values()}) >= 10
