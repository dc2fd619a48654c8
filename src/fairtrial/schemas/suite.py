"""A suite, with its tests and workspace."""

from fairtrial.evals.suites.rules import MOST_ATTEMPTS, STRATEGIES
from fairtrial.evals.workspaces.hooks import EVENTS, RULE_KINDS
from fairtrial.schemas import assertions, targets
from fairtrial.schemas.assertions import ASSERT_SPELLINGS
from fairtrial.schemas.words import (
    NO_EFFECT,
    anything,
    choice,
    count,
    either,
    flag,
    keys,
    listed,
    number,
    or_text,
    ref,
    share,
    spelled,
    table,
    text,
    texts,
)

_REPOSITORY = keys(
    "",
    ("path", "repo"),
    path=text("Where the clone goes in the workspace."),
    repo=text("A clone URL, a local repository or bundle, or GitHub's owner/name."),
    commit=text("A SHA, tag, branch or ref; HEAD by default."),
    ancestor=count("Go back this many commits."),
    sparse=texts("The folders to check out."),
)
_PLUGINS = keys(
    "Agent plugins to install.",
    from_=text("An allagents workspace.yaml to start from."),
    marketplaces=anything("Folders or git URLs, or {source, name}."),
    install=anything(
        "plugin@marketplace, folders, git URLs, or {source, clients, exclude, skills}."
    ),
    clients=texts("Whose folders to fill."),
    required_files=texts("Paths that must be in the workspace afterwards."),
)
_WORKSPACE = keys(
    "The folder that the agent starts in, or the path of a file that describes it.",
    scope=choice("Whether set-up runs once in a run, or for each trial.", "suite", "attempt"),
    template=text("A folder to copy."),
    repos=listed("Repositories to clone.", spelled(_REPOSITORY, {"base_commit": "commit"})),
    plugins=_PLUGINS,
    env=keys(
        "Checked before any hook.", required_commands=texts(), required_python_modules=texts()
    ),
    hooks=ref("hooks"),
    docker=keys(
        "For script graders.",
        ("image",),
        image=text(),
        memory=text(),
        cpus=number(),
        timeout=NO_EFFECT,
    ),
)
_EXTENSION = keys(
    "file://PATH:HOOK, or the built-in agentv:agent-rules.",
    id=text(),
    hook=choice("", *EVENTS),
    **dict.fromkeys(RULE_KINDS, texts("Paths to copy.")),
)

_ATTEMPTS = count("Attempts at each test.", 1, MOST_ATTEMPTS)
_REPEAT = keys(
    "",
    ("count",),
    count=_ATTEMPTS,
    strategy=choice("How the attempts make the test's score.", *STRATEGIES),
    early_exit=flag("Stop once the verdict is known."),
    cost_limit_usd=number("Stop at this cost."),
)
_THRESHOLD = share("The score that passes a test; 0.8 by default.")
_TIMEOUT = number("The agent's time limit.")
_BUDGET = number("Dollars.")
_RUN = keys(
    "Settings that beat the suite's.",
    threshold=_THRESHOLD,
    repeat=ref("repeat"),
    timeout_seconds=_TIMEOUT,
    budget_usd=_BUDGET,
)

_INPUT = anything("Text, a mapping, or a list of {role, content} messages.")
_ASKED = {
    "input": _INPUT,
    "expected_output": anything("The reference answer."),
    "assert": ref("assertions"),
}
_TEST = keys(
    "A test, or the path of a file, folder or function that gives tests.",
    ("id",),
    id=text("Unique in its suite."),
    **_ASKED,
    input_files=texts("Files to put before the text."),
    criteria=text("Context for judges, and the only check if there is no other."),
    **dict.fromkeys(("description", "note", "conversation_id"), text()),
    vars=table("Template values. A list multiplies the test."),
    metadata=table("Free data, kept in the results."),
    workspace=ref("workspace"),
    run=_RUN,
    options=keys(repeat=ref("repeat")),
    execution=spelled(
        keys(
            skip_defaults=flag("Drop the suite's input, input_files and assert."),
            threshold=_THRESHOLD,
            targets=texts("Run on only these."),
        ),
        ASSERT_SPELLINGS,
    ),
    depends_on=texts("Tests to finish first. It starts from the files that they left."),
    on_dependency_failure=choice("If one of them ends in an error.", "skip", "fail", "run"),
    mode=choice("", "conversation"),
    turns=listed("A conversation.", spelled(keys("", ("input",), **_ASKED), ASSERT_SPELLINGS)),
    window_size=count("How many earlier turns count as history.", 1),
    aggregation=choice("How the turns make the score.", "mean", "min", "max"),
    on_turn_failure=choice("", "continue", "stop"),
    **dict.fromkeys(("threshold", "provider", "provider_output"), NO_EFFECT),
)
_TEST_SPELLINGS = {
    "expected_outcome": "criteria",
    "prompt": "input",
    "files": "input_files",
    "rubrics": "assert",
    "environment": "workspace",
}
_DEFAULT_TEST = keys(
    "What every test starts from; or file://path, or ref://name.",
    assert_=ref("assertions"),
    vars=table(""),
    threshold=_THRESHOLD,
    options=keys(rubric_prompt=anything("The judge's prompt.")),
)
_PROMPT = keys(
    **dict.fromkeys(("id", "label", "file", "function", "function_file"), text()),
    **dict.fromkeys(("raw", "prompt", "messages", "command"), anything()),
)
_SELECT = keys(test_ids=texts(), tags=texts(), metadata=table(""))
_IMPORT = or_text(keys("", ("path",), path=text(), select=either("", texts(), _SELECT), run=_RUN))
_IMPORTS = either("", listed("", _IMPORT), _IMPORT)

_SUITE = keys(
    "A suite of tests.",
    tests=or_text(listed("Tests and paths, or one path.", ref("test"))),
    **dict.fromkeys(("name", "description", "category", "version", "author", "license"), text()),
    target=ref("target"),
    targets=or_text(listed("Run every test on each of these.", ref("target"))),
    defaults=keys(grader=text("The judge of targets that name none.")),
    input=_INPUT,
    input_files=texts("For tests that name none."),
    assert_=ref("assertions"),
    prompts=or_text(
        listed(
            "Templates, crossed with all tests.",
            or_text(_PROMPT) | {"type": ["object", "string", "array"]},
        )
    ),
    default_test=or_text(spelled(_DEFAULT_TEST, ASSERT_SPELLINGS)),
    threshold=_THRESHOLD,
    timeout_seconds=_TIMEOUT,
    evaluate_options=keys(
        repeat=ref("repeat"), max_concurrency=count("", 1, 50), budget_usd=_BUDGET
    ),
    execution=table("Where release 4 has target, threshold, trials and workers."),
    tags=either("A list selects suites. A mapping labels the run.", texts(), table("")),
    experiment=text("A label for the run."),
    **dict.fromkeys(("metadata", "governance"), table("Merged into each test's metadata.")),
    imports=keys("Whole suites, or only their tests.", suites=_IMPORTS, tests=_IMPORTS),
    workspace=ref("workspace"),
    extensions=or_text(listed("Code that joins the set-up.", or_text(_EXTENSION))),
    preprocessors=anything("Commands that turn files into text for judges."),
    nunjucks_filters=table("Template filters, and their JavaScript files.", text()),
    **dict.fromkeys(("requires", "scenarios", "derived_metrics", "output_path"), NO_EFFECT),
    **dict.fromkeys(("env", "graders", "$schema"), NO_EFFECT),
)
_SUITE_SPELLINGS = {
    **dict.fromkeys(("eval_cases", "evalcases", "evals"), "tests"),
    "skill_name": "name",
    "providers": "targets",
    "environment": "workspace",
}

SUITE = spelled(_SUITE, _SUITE_SPELLINGS, ASSERT_SPELLINGS) | {
    "patternProperties": {r"^(x-|_|\.)": anything("Holds YAML anchors.")},
    "definitions": {
        "test": or_text(spelled(_TEST, _TEST_SPELLINGS, ASSERT_SPELLINGS)),
        "workspace": or_text(spelled(_WORKSPACE, dict.fromkeys(("isolation", "mode"), "scope"))),
        "repeat": either("", _ATTEMPTS, _REPEAT),
        **assertions.DEFINITIONS,
        **targets.DEFINITIONS,
    },
}
