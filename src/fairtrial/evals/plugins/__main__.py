"""The allagents commands that `--builtin-allagents` answers."""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import NoReturn

from fairtrial.evals.plugins.config import CONFIG
from fairtrial.evals.plugins.workspace import Workspace, find_config, opened
from fairtrial.formats import Findings
from fairtrial.model import FairtrialError, InputError, Problem


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        fix = (
            "It answers `workspace init`, `plugin marketplace add` and `workspace sync`. "
            "For the rest, leave out --builtin-allagents."
        )
        raise InputError(Problem(f"the built-in allagents cannot do this: {message}", fix=fix))


def init(workspace: Workspace, options: Namespace) -> None:
    if (workspace.folder / CONFIG).exists() and not options.force:
        fix = "Delete .allagents first, or add --force."
        raise InputError(Problem("already exists", str(workspace.folder / CONFIG), fix=fix))
    if options.template:
        workspace.init(find_config(Path(options.template).absolute()))
    else:
        workspace.init(None, {"repositories": [], "plugins": [], "clients": ["universal"]})
    print(f"Made the workspace {workspace.folder}")
    try:
        sync(workspace, options)
    except InputError as error:  # Its marketplaces can only be added after this.
        print(f"Not synced yet: {error}")


def add_marketplace(workspace: Workspace, options: Namespace) -> None:
    workspace.config()
    name = workspace.sources.add_marketplace(options.source, options.name, Path.cwd())
    print(f"Added the marketplace {name}")


def sync(workspace: Workspace, options: Namespace) -> None:
    print(f"Plugins synced: {workspace.sync(strict=False)}")


def _parser() -> ArgumentParser:
    parser = _Parser("allagents")
    parser.set_defaults(folder=".")
    top = parser.add_subparsers(required=True)
    of_workspace = top.add_parser("workspace").add_subparsers(required=True)
    for group in (top, of_workspace):
        group.add_parser("sync", aliases=["update"]).set_defaults(run=sync)
        command = group.add_parser("init")
        command.set_defaults(run=init)
        command.add_argument("folder", nargs="?", default=".")
        command.add_argument("--from", dest="template")
        command.add_argument("--force", action="store_true")
    of_plugin = top.add_parser("plugin").add_subparsers(required=True)
    command = of_plugin.add_parser("marketplace").add_subparsers(required=True).add_parser("add")
    command.set_defaults(run=add_marketplace)
    command.add_argument("source")
    command.add_argument("--name")
    command.add_argument("--scope", choices=["project"], required=True)
    return parser


def main(arguments: list[str]) -> int:
    found = Findings()
    try:
        options = _parser().parse_args(arguments)
        with opened(Path(options.folder).absolute(), found) as workspace:
            options.run(workspace, options)
    except FairtrialError as error:
        print(f"allagents: {error}", file=sys.stderr)
        return 1
    finally:
        for warning in found.warnings:
            print(f"allagents: warning: {warning}", file=sys.stderr)
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
