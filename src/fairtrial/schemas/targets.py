"""`targets.yaml`, and the hooks that a target shares with a workspace."""

from fairtrial.evals.targets.casting import CODING_AGENTS, MODEL_APIS
from fairtrial.evals.workspaces.hooks import EVENTS
from fairtrial.schemas.bench import ACCESS
from fairtrial.schemas.words import (
    NO_EFFECT,
    anything,
    choice,
    count,
    flag,
    hints,
    keys,
    listed,
    number,
    or_text,
    ref,
    spelled,
    table,
    text,
    texts,
)

_HOOK = keys(
    command=texts("A list, or text that is split at spaces. There is no shell."),
    cwd=text("By default, the folder of this file."),
    timeout_ms=number("", 1),
    reset=choice("Undo an earlier test's uncommitted work.", "none", "fast", "strict"),
)
_HEALTHCHECK = keys(
    "Tried once, on the host.", url=text(), command=text(), cwd=text(), timeout_seconds=number()
)
_PROVIDERS = ("cli", *MODEL_APIS, *CODING_AGENTS, "mock", "replay", "copilot-log")
_SPELLINGS = {
    **dict.fromkeys(("name", "id"), "label"),
    **dict.fromkeys(("command_template", "executable", "binary"), "command"),
    **dict.fromkeys(("endpoint", "resource"), "base_url"),
    **dict.fromkeys(("model_reasoning_effort", "thinking"), "reasoning_effort"),
    "judge_target": "grader_target",
    "arguments": "args",
    "attachments_format": "files_format",
    "provider_batching": "batch_requests",
    "deployment": "model",
    "api_version": "version",
    "pi_provider": "subprovider",
}

_TARGET = keys(
    label=text("Its name."),
    provider=hints("Its kind, or the name of a file in .agentv/providers.", _PROVIDERS),
    description=text(),
    use_target=text("Makes it an alias of this target."),
    extends=text("The target whose settings it starts from."),
    config=ref("target"),
    grader_target=text("Its judge."),
    fallback_targets=texts("Asked in turn if it crashes or its provider is down."),
    workers=count("Its trials at once.", 1),
    timeout_seconds=number(),
    hooks=ref("hooks"),
    command=texts("For `cli`, a shell line that writes {OUTPUT_FILE}. Else the agent's program."),
    args=texts("Further arguments of the agent's program."),
    cwd=text("With no workspace, it runs in a copy of this folder."),
    files_format=text("How each of {FILES} is written, with {path} or {basename}."),
    healthcheck=spelled(_HEALTHCHECK, {"command_template": "command", "type": "url` or `command"}),
    batch_requests=flag("One call answers all tests."),
    **ACCESS,
    model=text(),
    subprovider=text("Who serves a coding agent's model."),
    api_key=anything(
        "A variable, as in ${{ NAME }}; never the key.", type="string", pattern=r"\{\{"
    ),
    base_url=text(),
    api_format=text("For OpenAI's protocols: chat or responses."),
    version=text("Azure's API version."),
    system_prompt=text(),
    temperature=number(),
    **dict.fromkeys(("max_output_tokens", "max_retries", "max_turns"), count()),
    thinking_budget=count("", -1),
    reasoning_effort=text(),
    tools=texts("The only tools that it may use."),
    bypass_permissions=flag("For claude-cli."),
    **dict.fromkeys(("sandbox_mode", "approval_policy"), text("For codex-cli.")),
    response=text("What a `mock` answers."),
    **dict.fromkeys(
        ("fixtures", "transcripts", "source_target", "suite", "eval_path", "variant"),
        text("For `replay`."),
    ),
    **dict.fromkeys(
        ("session_dir", "session_id", "session_state_dir", "discover"), text("For `copilot-log`.")
    ),
    **dict.fromkeys(("runtime", "log_dir", "log_format", "stream_log"), NO_EFFECT),
    **dict.fromkeys(("verbose", "keep_temp_files"), NO_EFFECT),
)

DEFINITIONS = {
    "target": or_text(spelled(_TARGET, _SPELLINGS)),
    "hook": spelled(_HOOK, {"script": "command"}),
    "hooks": keys(enabled=flag(), **dict.fromkeys(EVENTS.values(), ref("hook"))),
}

_FILE = keys(
    "The agents and judges that suites can name.",
    targets=listed("", ref("target")),
    defaults=table("The labels to use as `provider` and `grader` when none is named.", text()),
    **{"$schema": text()},
)
TARGETS = spelled(_FILE, {"providers": "targets"}) | {
    "type": ["object", "array"],
    "items": ref("target"),
    "definitions": DEFINITIONS,
}
