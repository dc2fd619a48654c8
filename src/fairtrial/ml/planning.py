"""From what the user asked for to a plan. Its trials are added one at a time as the run goes."""

from __future__ import annotations

import shutil
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from fairtrial import __version__
from fairtrial.agents import Agent, AgentSettings, create
from fairtrial.agents.command import CommandAgent
from fairtrial.ml.baseline.agent import problems
from fairtrial.ml.config import BASELINE, Config
from fairtrial.ml.data.prepare import HIDDEN, PUBLIC, Prepared, locate, prepared
from fairtrial.ml.layout import OUTPUTS, WORKSPACE, Layout
from fairtrial.ml.metrics import DEFAULT_METRIC, names
from fairtrial.model import (
    Entrant,
    InputError,
    Options,
    Part,
    Plan,
    Problem,
    Prompt,
    Task,
    Trial,
    trial_id,
)

_EXAMPLES = Path(__file__).parents[1] / "examples"
"""In an installed package, a dataset with its test labels lies beside the borrowed libraries."""
_AGENT_SETTINGS = ("agent", "agent_command", "model_name", "provider_name", "base_url")
_OVERRIDES = ("task_type", "label_column")
_COUNTS = ("iterations", "split_allowed_iterations", "exploration_iterations")


def plan_run(
    dataset: Path | None, options: Options, *, project: Path = Path(), **settings: Any
) -> Plan:
    """`settings` are fields of `Config`. In a fork, those that are left out are inherited."""
    began, project = time.time(), project.resolve()
    if options.repeat != 1:
        fix = "Use --iterations, or start another run with another --seed."
        raise InputError(Problem("an ML run cannot --repeat its trials", fix=fix))
    if options.timeout:
        settings.setdefault("time_limit", options.timeout)
    settings.setdefault("stop_early", "iterations" not in settings)
    parent = _parent(settings)
    overrides = {name: settings.pop(name) for name in _OVERRIDES if name in settings}
    config = _with_agent(replace(parent or Config(), **settings))
    config = replace(config, overrides=replace(config.overrides, **overrides))
    folder = dataset or (parent and Path(parent.dataset_dir))
    if not folder:
        raise InputError(Problem("no dataset is named", fix="Run: fairtrial ml run DATASET_DIR"))
    folder = locate(folder)
    with prepared(folder, project, config.overrides) as data:
        config = _with_dataset(config, folder.resolve(), data)
        _check(config, parent, data)
    folders = [_EXAMPLES, *(project / name for name in (PUBLIC, HIDDEN, WORKSPACE, OUTPUTS))]
    private = (config.dataset_dir, *map(str, folders), *filter(None, [config.fork_from_run]))
    return Plan(
        "ml",
        config.dataset,
        _sketch(config),
        replace(options, timeout=None),
        str(project),
        hidden=(config.dataset_dir,),
        private=private,
        env_files=(str(project / ".env"),),
        data={"config": msgspec.to_builtins(config), "planning_seconds": time.time() - began},
    )


def create_agent(config: Config) -> Agent:
    """Any but the baseline, which is made anew for each iteration."""
    if config.agent_command:
        return CommandAgent(
            config.agent_command, config.reads, (), config.base_url, config.api_key_env
        )
    settings = AgentSettings(
        provider=config.provider_name,
        model=config.model_name,
        base_url=config.base_url,
        api_key_env=config.api_key_env,
        reads=config.reads,
    )
    return create(config.agent or "", settings)


def iteration_trial_id(number: int, agent: str) -> str:
    return trial_id(f"iteration_{number}", agent)


def _sketch(config: Config) -> tuple[Trial, ...]:
    """Enough of the first trial for the preflight to check its agent, before anything is built."""
    number, name = config.first_iteration, config.agent or BASELINE
    if name == BASELINE or number >= config.iterations:
        return ()
    task, entrant = (
        Task(f"iteration_{number}", Prompt("")),
        Entrant(name, Part.of(create_agent(config))),
    )
    return (Trial(iteration_trial_id(number, name), task, entrant),)


def open_output(folder: Path) -> Layout:
    layout = Layout(folder.resolve())
    if not layout.config_file.is_file():
        fix = f"Name a folder like {OUTPUTS}/<run id>."
        raise InputError(Problem("is not the output of an ML run", str(folder), fix=fix))
    return layout


def _parent(settings: dict[str, Any]) -> Config | None:
    """What a fork inherits. `settings` are completed with the fork point."""
    if not settings.get("fork_from_run"):
        if "fork_from_iteration" in settings:
            raise InputError("--fork-from-iteration needs --fork-from-run.")
        return None
    source = open_output(Path(settings["fork_from_run"]))
    parent, count = source.config(), len(source.iterations())
    point = settings.setdefault("fork_from_iteration", count - 1)
    if not 0 <= point < count:
        fix = f"Its iterations are 0 to {count - 1}." if count else None
        raise InputError(Problem(f"has no iteration {max(point, 0)}", str(source.root), fix=fix))
    settings["fork_from_run"] = str(source.root)
    settings |= {name: settings[name] + point + 1 for name in _COUNTS if name in settings}
    if settings.keys() & {"agent", "agent_command"} or (
        parent.agent in (BASELINE, "command") and "model_name" in settings
    ):
        parent = replace(parent, **dict.fromkeys(_AGENT_SETTINGS), api_key_env=None)
    return replace(parent, fairtrial_version=__version__)


def _with_agent(config: Config) -> Config:
    if config.agent_command:
        if config.agent not in (None, "command") or config.model_name or config.provider_name:
            raise InputError("--agent-command goes without --agent, --model and --provider.")
        return replace(config, agent="command")
    names_model = config.model_name or config.provider_name or config.base_url
    if config.agent == BASELINE and names_model:
        raise InputError("The baseline agent uses no language model. Drop --model, or --agent.")
    config = replace(config, agent=config.agent or ("pi" if names_model else BASELINE))
    if config.agent != BASELINE:
        create_agent(config)
    return config


def _with_dataset(config: Config, folder: Path, data: Prepared) -> Config:
    metadata = data.metadata
    metric = (config.val_metric or DEFAULT_METRIC[metadata.task_type]).upper()
    if metric not in names(metadata.task_type):
        fix = f"Use one of {', '.join(names(metadata.task_type))}."
        raise InputError(Problem(f"{metric} is not a metric for {metadata.task_type}", fix=fix))
    return replace(
        config,
        dataset=config.dataset or folder.name,
        dataset_dir=str(folder),
        overrides=data.receipt.overrides,
        dataset_digest=data.receipt.digest,
        dataset_notes=data.receipt.notes,
        task_type=metadata.task_type,
        val_metric=metric,
        label_to_scalar=metadata.label_to_scalar,
        input_structure=metadata.input_structure,
    )


def _check(config: Config, parent: Config | None, data: Prepared) -> None:
    found = problems(data.public / "train" / "input") if config.agent == BASELINE else []
    found = [replace(problem, file=config.dataset_dir) for problem in found]
    if config.conda and not shutil.which("micromamba"):
        found.append(Problem("--conda needs `micromamba`, which is not on PATH", fix="Install it."))
    fixed: Mapping[str, str] = {
        "dataset_digest": "dataset",
        "task_type": "task type",
        "val_metric": "metric",
        "conda": "kind of environment",
    }
    found += (
        Problem(f"a fork cannot change the {what}", config.fork_from_run, fix="Start a new run.")
        for name, what in fixed.items()
        if parent and getattr(parent, name) != getattr(config, name)
    )
    if found:
        raise InputError(*found)
