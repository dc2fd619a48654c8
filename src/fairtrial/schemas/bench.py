"""A bench task's `bench.toml` and `features.yaml`."""

from fairtrial.agents import BUILT_IN
from fairtrial.grading.browser.steps import ACTIONS
from fairtrial.schemas.words import (
    anything,
    choice,
    count,
    either,
    flag,
    hints,
    keys,
    listed,
    number,
    or_text,
    table,
    text,
    texts,
)

ACCESS = {
    "reads": texts("Further paths that it may read, such as its own source."),
    "pass_env": texts("Further variables to pass in."),
}

WORKSPACE = keys(
    "One agent: a workspace's bench.toml.",
    name=text("For display."),
    agent=hints("The agent's program; pi by default.", BUILT_IN),
    provider=text("Who serves the model."),
    model=text("The model's id."),
    thinking=text("How hard the model thinks."),
    tools=texts("The only tools that it may use."),
    system_prompt=text("Text or a file, in place of the agent's own."),
    append_system_prompt=texts("Texts or files, after the agent's own."),
    required_skills=texts("Skills that must be installed."),
    base_url=text("An OpenAI-compatible endpoint."),
    api_key_env=text("The variable that holds its key."),
    command=text("A shell line as the agent. It reads the prompt, and prints its answer."),
    **ACCESS,
)

_STEP = keys(
    "What the browser does.",
    ("action",),
    action=choice("", *ACTIONS),
    name=text("The name of what it records, or of the element with this role."),
    timeout=number("Milliseconds that it may take."),
    ms=number("The pause after it."),
    **dict.fromkeys(("url", "path", "selector", "role", "text", "placeholder"), text()),
    **dict.fromkeys(("label", "value", "option", "key"), text()),
    **dict.fromkeys(("exact", "fullPage", "full_page"), flag()),
    texts=texts("Any one of these will do."),
    index=count("An element's number in the last snapshot."),
    max_chars=count("How much text to record.", 1),
)

_PROCESS = {
    "cwd": text("Its folder in the workspace."),
    "env": table("Its variables."),
    "ready_url": text("An address that answers once it is ready."),
}
_LINE = or_text(keys("", ("command",), command=texts("A shell line."), name=text(), **_PROCESS))
_LINES = either("", listed("", _LINE), _LINE)

_APP = keys(
    "How to start the app. What is left out is worked out from the agent's files.",
    **dict.fromkeys(("url", "base_url"), text("Its local address.")),
    host=text(),
    port=count("", 1, 65535),
    **dict.fromkeys(("start_command", "start"), texts("The shell line that starts it.")),
    **dict.fromkeys(("ready_timeout_seconds", "timeout_seconds"), number("Its time to start.")),
    setup=anything("Lines to run first.") | _LINES,
    setup_timeout_seconds=number("Their time limit."),
    services=anything("Lines to keep running beside it.") | _LINES,
    **_PROCESS,
)

_FEATURE = keys(
    "",
    ("id", "title"),
    id=text("Unique in this file."),
    title=text(),
    description=text("What the judge is told of it."),
    acceptance=texts("What the judge must see."),
    steps=listed(
        "What the browser does before it is judged.", either("", choice("", *ACTIONS), _STEP)
    ),
    judge=flag("With false, the steps alone decide."),
    check=text("A shell line, run on the agent's work. Exit 0 passes."),
    junit=text("The JUnit report that the check writes."),
    network=flag("Whether the check gets the run's network."),
    timeout=number("The check's time limit in seconds."),
    grader=table("An installed grader: its `type`, and its settings.") | {"required": ["type"]},
) | {"dependencies": {key: ["check"] for key in ("junit", "network", "timeout")}}

FEATURES = keys(
    "What a bench task is graded on: its features.yaml.",
    ("features",),
    features=listed("", _FEATURE),
    app=_APP,
    protect=texts("Globs of the files that are put back before checks run."),
)
