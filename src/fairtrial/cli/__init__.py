"""The command line. Each command is loaded only when it is called."""

from __future__ import annotations

import gc
import signal
import sys
from importlib import import_module
from typing import Any

import click

from fairtrial import __version__

_COMMANDS = {
    "bench": ("bench:bench", "Compare agents on a 1ShotBench task folder."),
    "eval": ("evals:eval_command", "Run AgentV suites or Harbor tasks."),
    "validate": ("evals:validate", "Check suites without running them."),
    "ml": ("ml:ml", "Go from a dataset folder to a tested model."),
    "runs": ("runs:runs", "List the runs in the store."),
    "show": ("runs:show", "Print a run's results, or one trial's."),
    "resume": ("runs:resume", "Finish a run that was cut off."),
    "regrade": ("runs:regrade", "Grade a run's stored work again."),
    "compare": ("reports:compare", "Tell whether agents or runs really differ."),
    "report": ("reports:report", "Export a run as HTML, Markdown, CSV, JUnit or ATIF."),
    "view": ("reports:view", "Browse runs, and watch them live."),
    "checkout": ("runs:checkout", "Write out the workspace that a trial left."),
    "shell": ("runs:shell", "Open a sealed shell in the workspace that a trial left."),
    "preview": ("preview:preview", "Serve the app that a trial built, from its sandbox."),
    "init": ("starters:init", "Write a starter for each door."),
    "demo": ("starters:demo", "Run the examples, with no key."),
    "schema": ("schemas:schema", "Print the JSON Schema of a kind of file."),
    "doctor": ("upkeep:doctor", "Check that this machine can run sealed trials."),
    "clean": ("upkeep:clean", "Free the store of what no kept run needs."),
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        if sys.platform == "win32":
            raise click.UsageError("fairtrial runs on Windows inside WSL 2: run `wsl --install`.")
        module, _, name = _COMMANDS[cmd_name][0].partition(":")
        command: click.Command = getattr(import_module(f"{__name__}.{module}"), name)
        if ctx.resilient_parsing:
            import_module(f"{__name__}.completion").teach(command)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in _COMMANDS.items()])

    def invoke(self, ctx: click.Context) -> Any:
        from fairtrial.model import Cancelled, FairtrialError, InputError, printable

        try:
            return super().invoke(ctx)
        except (KeyboardInterrupt, Cancelled):
            ctx.exit(130)
        except BrokenPipeError:
            raise
        except (FairtrialError, OSError) as error:
            for problem in error.problems if isinstance(error, InputError) else [error]:
                click.echo(f"error: {printable(str(problem))}", err=True)
            ctx.exit(2 if isinstance(error, InputError) else 3)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def fairtrial() -> None:
    """Run AI agents on real tasks in sealed workspaces, and grade them on what they never saw."""


def main() -> None:
    # Collecting garbage during the imports, and again at exit, would slow every short run.
    gc.set_threshold(50_000)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        fairtrial(prog_name="fairtrial")
    finally:
        gc.freeze()
