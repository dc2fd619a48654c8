"""Having the judge write `features.yaml` from the PRD, once, before any app exists."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
import yaml

from fairtrial.bench.judging import Judging, environment
from fairtrial.bench.web_features import NAME_A_JUDGE, check_browser
from fairtrial.engine import Run
from fairtrial.formats import Findings, Origin, locate, read_text
from fairtrial.grading.browser.chromium import playwright_problems
from fairtrial.grading.browser.steps import read_steps
from fairtrial.grading.browser.verdicts import ACTIONS_EXPLAINED
from fairtrial.grading.judge import Question, Undecided
from fairtrial.model import HarnessError, Problem
from fairtrial.report.text import one_line, plural
from fairtrial.store import write_atomically

_WORDS = ("id", "title", "description", "acceptance")
_JOB = """\
From the requirements of a web app, list up to {most} features that can be checked in a browser, \
the most important first. Several apps that you have not seen will be judged on them, so ask for \
nothing that the requirements do not, and assume no selector or wording that they do not give. \
Keep the steps few, as the judge can add more. Each feature starts in a new page.

Reply with one JSON object and nothing else:
{{"features": [{{"id": "kebab-case", "title": "...", "description": "...", \
"acceptance": "what must be seen", "steps": [{{"action": "open", "path": "/"}}]}}]}}
{actions}"""


def check_derivable(
    prds: Sequence[Path], judging: Judging, env_files: Sequence[str], found: Findings
) -> None:
    """The preflight of graders that do not exist yet."""
    environ = environment(env_files)
    if not prds:
        found.add([Problem("there are no features, and no PRD to derive them from")])
    with found.catching():
        for prd in prds:
            read_text(prd)
        if judge := judging.judge(environ):
            found.add(judge.problems(environ))
        else:
            found.add([Problem("deriving features needs a judge model", fix=NAME_A_JUDGE)])
    found.add(playwright_problems())
    check_browser(environ, found)


def derive(run: Run, prds: Sequence[Path], judging: Judging, file: Path) -> None:
    if not (judge := judging.judge(run.environ)):
        raise HarnessError(f"deriving features needs a judge model. {NAME_A_JUDGE}")
    requirements = "\n\n".join(read_text(prd) for prd in prds)
    job = _JOB.format(most=judging.most_derived, actions=ACTIONS_EXPLAINED)
    with run.stage("derive-features") as stage:
        try:
            features = judge.decide(stage, Question(job, lambda _: requirements, {}), _read)[0]
        except Undecided as error:
            raise HarnessError(f"no features could be derived: {error}") from None
    features = features[: judging.most_derived]
    source = one_line(f"{', '.join(prd.name for prd in prds)} by {judge.name}")
    text = yaml.safe_dump({"features": features}, sort_keys=False, allow_unicode=True)
    write_atomically(
        file, f"# Derived from {source}. Edit it, then run `fairtrial regrade`.\n{text}"
    )
    run.say(f"Derived {plural(len(features), 'feature')}, which you can edit: {file}")


def _read(reply: dict[str, Any]) -> list[dict[str, Any]]:
    """Only keys that describe a feature are kept, so a model cannot write a `check` to be run."""
    found, document = Findings(), locate(reply, Origin("reply"))
    features = {}
    for node in found.mappings(document, "features"):
        words = {key: text for key in _WORDS if (text := found.text(node, key, "").strip())}
        found.require(words, "id", "title")
        read_steps(node, found)
        features[words.get("id")] = words | {
            "steps": msgspec.to_builtins(found.items(node, "steps"))
        }
    if found.problems or not features:
        raise ValueError(found.problems[0].message if found.problems else "it lists no features")
    return list(features.values())
