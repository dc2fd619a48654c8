"""`fairtrial ml`: from a dataset folder to a tested model."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import click

from fairtrial.cli.options import Callback, refuse, taking_many, was_given, with_run_options
from fairtrial.ml import require_libraries
from fairtrial.model import Options, printable

_PATH = click.Path(path_type=Path)
_SECONDS = click.FloatRange(0, 1e9, min_open=True)
_COUNT = click.IntRange(0, 10_000)
_TASK_TYPES = click.Choice(["classification", "regression"], case_sensitive=False)


def _all(*decorators: Callable[[Callback], Callback]) -> Callable[[Callback], Callback]:
    def decorate(callback: Callback) -> Callback:
        for decorator in reversed(decorators):
            callback = decorator(callback)
        return callback

    return decorate


def _say(text: str) -> None:
    click.echo(printable(text))


def _listing(flag: str, lines: Callable[[], Iterable[str]], text: str) -> Callable[[Callback], Any]:
    def show(ctx: click.Context, _: click.Parameter, is_given: bool) -> None:
        if is_given:
            _say("\n".join(lines()))
            ctx.exit()

    return click.option(flag, is_flag=True, expose_value=False, callback=show, help=text)


def _metrics() -> Iterable[str]:
    require_libraries()
    from fairtrial.ml.metrics import names

    return (f"{task}: {' '.join(names(str(task)))}" for task in _TASK_TYPES.choices)


def _datasets() -> Iterable[str]:
    return sorted(path.name for path in Path("datasets").glob("*") if path.is_dir())


_dataset_options = _all(
    click.option("--task-type", type=_TASK_TYPES, help="In place of metadata.json's."),
    click.option("--label-column", "--label-col", metavar="NAME", help="The label, in flat CSV."),
)
_cpu_only = click.option("--cpu-only", is_flag=True, help="Use no GPU.")
_local = click.option("--local", is_flag=True, hidden=True, expose_value=False)
_model_options = _all(
    click.option("--agent-dir", type=_PATH, hidden=True),
    click.option(
        "--code-path",
        "--iteration-dir",
        default="best_iteration_snapshot",
        metavar="PATH",
        help="Another model in OUTPUT_DIR, such as run/iteration_2.",
    ),
    click.option("--sandbox", default="auto", metavar="NAME", help="As for a run."),
    _cpu_only,
    _local,
)


@click.group()
def ml() -> None:
    """Build a supervised model, and test it on labels that the agent cannot reach."""


@ml.command()
@click.argument("dataset_dir", type=_PATH)
@_dataset_options
def prepare(dataset_dir: Path, task_type: str | None, label_column: str | None) -> None:
    """Check a dataset, and write prepared_datasets/ and prepared_test_sets/."""
    require_libraries()
    from fairtrial.ml.data.metadata import Overrides
    from fairtrial.ml.data.prepare import locate, prepared

    with prepared(locate(dataset_dir), Path(), Overrides(task_type, label_column)) as dataset:
        _say("\n".join(dataset.describe()))


@ml.command(cls=taking_many("--tags"))
@click.argument("dataset_dir", type=_PATH, required=False)
@click.option("--dataset", "named", type=_PATH, hidden=True)
@click.option("--agent", metavar="NAME", help="Default: baseline, or pi if --model is given.")
@click.option("--agent-command", metavar="CMD", help="A shell line as the agent.")
@click.option("--model", "model_name", metavar="NAME", help="The agent's language model.")
@click.option("--provider", "provider_name", metavar="NAME", help="Who serves that model.")
@click.option("--base-url", metavar="URL", help="An OpenAI-compatible endpoint for it.")
@click.option("--api-key-env", metavar="NAME", help="The variable with that endpoint's key.")
@click.option(
    "--reads",
    multiple=True,
    type=click.Path(exists=True, resolve_path=True),
    help="A further path that the agent may read.",
)
@click.option("--user-prompt", metavar="TEXT", help="What you want of the model.")
@click.option("--iterations", type=click.IntRange(1, 10_000), metavar="N", help="Default: 5.")
@click.option("--metric", "--val-metric", "val_metric", metavar="M", help="Default: AUROC or MAE.")
@click.option("--time-limit", type=_SECONDS, metavar="SECONDS", help="For the whole run.")
@click.option(
    "--run-python-timeout",
    "run_python_tool_timeout",
    type=_SECONDS,
    metavar="SECONDS",
    help="For one run of a script. Default: 21600.",
)
@click.option(
    "--agent-timeout", type=_SECONDS, metavar="SECONDS", help="For each iteration's agent."
)
@click.option("--split-allowed-iterations", type=_COUNT, metavar="N", help="Then no new split.")
@click.option("--split-timeout", type=_SECONDS, metavar="SECONDS", help="Then no new split.")
@click.option("--exploration-iterations", type=_COUNT, metavar="N", help="Ask for simple models.")
@click.option("--seed", type=click.IntRange(0, 2**31), metavar="N", help="For splits and search.")
@click.option("--refit/--no-refit", help="Train the final model on all rows but the test's.")
@click.option("--score-to-beat/--no-score-to-beat", help="Tell the agent the baseline's score.")
@click.option("--all-iterations-test", is_flag=True, help="Also test every iteration, afterwards.")
@click.option("--conda", is_flag=True, help="A conda environment, made with micromamba.")
@click.option("--tags", multiple=True, metavar="TAG...", help="Kept in config.json.")
@click.option("--disable-training-reporting", is_flag=True, help="Hide train.py's progress.")
@click.option("--verbosity", type=click.Choice(["summary", "full"]), hidden=True)
@click.option("--ollama", is_flag=True, hidden=True)
@click.option("--fork-from-run", type=click.Path(), metavar="OUTPUT_DIR", help="Go on from it.")
@click.option("--fork-from-iteration", type=_COUNT, metavar="N", help="Default: its last.")
@_all(_dataset_options, _cpu_only, _local)
@_listing("--list-metrics", _metrics, "List the metrics.")
@_listing("--list-datasets", _datasets, "List the folders in datasets/.")
@refuse("--fork-from-step", "an iteration is one conversation. Use --fork-from-iteration.")
@refuse("--iteration-plan-model", "one agent plans and does each iteration. Use --model.")
@refuse("--use-provisioning-key", "keys never reach the agent. Use --budget to limit spending.")
@refuse("--build-images", "there are no images to build.")
@refuse("--foundation-models-type", "the agent downloads what it needs. Ask with --user-prompt.")
@refuse("--list-models", "see your provider's own list.")
@with_run_options({"--budget": ["--spend-limit"]}, network="packages")
def run(
    dataset_dir: Path | None, named: Path | None, options: Options, as_json: bool, **flags: Any
) -> None:
    """Let an agent build models for a dataset, and test the best. --timeout is --time-limit."""
    require_libraries()
    from fairtrial.cli.running import start
    from fairtrial.ml.planning import plan_run

    given = {name: value for name, value in flags.items() if was_given(name)}
    if given.pop("verbosity", None) == "summary":
        given["disable_training_reporting"] = True
    if given.pop("ollama", None):
        given["provider_name"] = "ollama"
    start(plan_run(dataset_dir or named, options, **given), as_json)


@ml.command()
@click.argument("output_dir", type=_PATH, required=False)
@click.option(
    "--input",
    "source",
    type=_PATH,
    required=True,
    help="An input/ folder, a split folder or a CSV file.",
)
@click.option("--output", type=_PATH, required=True, help="The CSV file to write.")
@click.option("--artifacts-dir", type=_PATH, help="Weights from `retrain --artifacts-dir`.")
@click.option("--remove-conda-env", is_flag=True, help="Delete the model's .conda/ afterwards.")
@_model_options
@refuse("--all-iterations", "name one iteration at a time with --code-path.")
@refuse("--label-col", "a CSV file is read as the training files were.")
def predict(
    source: Path, output: Path, artifacts_dir: Path | None, remove_conda_env: bool, **model: Any
) -> None:
    """Predict new rows with a finished run's model."""
    with _saved(**model) as saved:
        from fairtrial.ml.predicting import predict

        predict(saved, source, output, artifacts_dir)
        if remove_conda_env:
            saved.remove_environments()


@ml.command()
@click.argument("output_dir", type=_PATH, required=False)
@click.argument("dataset_dir", type=_PATH, required=False)
@click.option("--dataset-dir", "named", type=_PATH, hidden=True)
@click.option("--train-data", type=_PATH, help="A split folder, in place of DATASET_DIR.")
@click.option("--validation-data", type=_PATH, help="The split folder that goes with it.")
@click.option("--artifacts-dir", type=_PATH, help="Write only the best iteration's weights, here.")
@_model_options
def retrain(
    dataset_dir: Path | None,
    named: Path | None,
    train_data: Path | None,
    validation_data: Path | None,
    artifacts_dir: Path | None,
    **model: Any,
) -> None:
    """Train a finished run's model on another dataset, into a new output folder."""
    with _saved(**model) as saved:
        from fairtrial.ml import retraining

        if dataset := dataset_dir or named:
            retraining.retrain(saved, dataset, artifacts_dir)
        elif train_data and validation_data and artifacts_dir:
            retraining.train_into(saved, train_data, validation_data, artifacts_dir)
        else:
            flags = "--train-data, --validation-data and --artifacts-dir"
            raise click.UsageError(f"Give DATASET_DIR, or else {flags}.")


@ml.command()
@click.argument("runs", nargs=-1, metavar="[RUN]...")
@click.option("--workspace", is_flag=True, help="Empty workspace/.")
@click.option("--all", "everything", is_flag=True, help="Outputs, workspace and prepared data.")
def clean(runs: tuple[str, ...], workspace: bool, everything: bool) -> None:
    """Delete the outputs of some runs, the workspace, or everything. Datasets are left alone."""
    from fairtrial.ml import cleaning

    if not (runs or workspace or everything):
        raise click.UsageError("Say what to delete: a run's id, --workspace or --all.")
    for line in cleaning.clean(Path(), runs, workspaces=workspace, everything=everything):
        _say(line)


def _saved(output_dir: Path | None, agent_dir: Path | None, **settings: Any) -> Any:
    require_libraries()
    from fairtrial.ml.saved import opened

    if not (folder := output_dir or agent_dir):
        raise click.UsageError("Missing argument 'OUTPUT_DIR'.")
    return opened(folder, say=_say, **settings)
