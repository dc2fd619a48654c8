"""Reading the features that are tried in a browser. Only a task that has some imports this."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from fairtrial.bench.features import Unjudged, read_document
from fairtrial.bench.judging import Judging, environment
from fairtrial.bench.task_folder import answers_in
from fairtrial.formats import Findings, Map
from fairtrial.grading import Grader
from fairtrial.grading.browser.app import App, read_app
from fairtrial.grading.browser.chromium import find_chromium
from fairtrial.grading.browser.grader import WebApp
from fairtrial.grading.browser.steps import ACTIONS, Feature, opening, read_steps
from fairtrial.grading.browser.verdicts import Panel
from fairtrial.model import HarnessError, Problem
from fairtrial.report.text import plural
from fairtrial.sandbox.tools import which

NAME_A_JUDGE = "Give --judge-model or --judge-agent, or set OPENAI_API_KEY."
_RUNTIMES = ("node", "npm", "npx", "python3", "java", "mvn")


def web_graders(
    file: Path,
    document: Map,
    nodes: Sequence[Map],
    judging: Judging,
    env_files: Sequence[str],
    found: Findings,
) -> list[Grader]:
    environ = environment(env_files)
    features = [_feature(node, judging, found) for node in nodes]
    app = read_app_of(document, judging, found)
    judged = [feature for feature in features if feature.judged]
    judge = judging.judge(environ) if judged else None
    graders: list[Grader] = []
    if judged and not judge:
        message = f"there is no judge model, so {plural(len(judged), 'feature')} will be ungraded"
        found.add([Problem(message, str(file), fix=NAME_A_JUDGE)], as_warnings=True)
        graders += (Unjudged(feature.id) for feature in judged)
        features = [feature for feature in features if not feature.judged]
    if not features:
        return graders
    check_browser(environ, found)
    _check_runtimes(app, environ, file, found)
    panel = Panel(judge, judging.votes, judging.explores, judging.sees_images) if judge else None
    hidden = tuple(dict.fromkeys((str(file), *answers_in(file.parent))))
    return [WebApp(tuple(features), app, panel, hidden), *graders]


def read_app_of(document: Map, judging: Judging, found: Findings) -> App:
    if judging.profile:
        profile = read_document(Path(judging.profile))
        if not isinstance(profile, Map):
            fix = "Give it the keys of an `app` block."
            found.add([Problem("is not a mapping", judging.profile, 1, fix)])
            return App()
        block = found.mapping(profile, "app") if "app" in profile else profile
    else:
        block = found.mapping(document, "app")
    if judging.base_url:
        return App(judging.base_url, elsewhere=True)
    app = read_app(block, found)
    if not judging.starts:
        return App(app.url or "http://127.0.0.1:3000", elsewhere=True)
    return app if judging.sets_up else replace(app, setup=())


def check_browser(environ: Mapping[str, str], found: Findings) -> None:
    try:
        find_chromium(environ)
    except HarnessError as error:
        fix = "Judging will end in `error`, and `fairtrial resume` can then do it."
        found.add([Problem(str(error), fix=fix)], as_warnings=True)


def _check_runtimes(app: App, environ: Mapping[str, str], file: Path, found: Findings) -> None:
    """Without one, every app would fail alike."""
    for line in filter(None, (app.start, *(app.setup or ()), *(app.services or ()))):
        program = line.command.partition(" ")[0]
        if program in _RUNTIMES and not which(program, environ):
            message = f"the app needs `{program}`, which is not on PATH"
            found.add([Problem(message, str(file), fix="Install it.")])


def _feature(node: Map, judging: Judging, found: Findings) -> Feature:
    title = found.text(node, "title", "")
    description = "\n".join(found.texts(node, "description")).strip() or title
    acceptance = "\n".join(found.texts(node, "acceptance")).strip() or description
    steps, judged = read_steps(node, found), found.flag(node, "judge", True)
    if not judged and not node.get("steps"):
        found.error("with 'judge: false' the steps decide, but there are none", node, "judge")
    elif not judged and not any(ACTIONS[step.action].can_fail for step in steps):
        message = "with 'judge: false' this passes on any page, as none of its steps can fail"
        found.warn(message, node, "judge", "End it with a 'wait_for_text'.")
    if not steps or steps[0].action != "open":
        steps = (opening(), *steps)
    name = found.text(node, "id", "")
    return Feature(name, title, description, acceptance, steps, judged and not judging.steps_only)
