"""The values in `task.toml` that take more than a type check."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Iterator

from fairtrial.evals.harbor.refusals import refuse
from fairtrial.formats import Findings, Map
from fairtrial.model import Limits, Options

_MEGABYTES = {"K": 1 / 1024, "M": 1, "G": 1024}
_MODES = ("public", "no-network", "allowlist")


class Settings:
    def __init__(self, found: Findings, options: Options | None) -> None:
        """With no `options` the task is only being checked, and nothing is asked of the user."""
        self._found, self._options = found, options

    def limits(self, environment: Map) -> Limits:
        cpus = self._found.number(environment, "cpus", least=0.01)
        memory, storage = (self._size(environment, key) for key in ("memory", "storage"))
        return Limits(memory_mb=memory, disk_mb=storage, cpus=cpus)

    def variables(self, table: Map) -> dict[str, str]:
        """A task can ask for any of the host's variables, so it gets only those passed in."""
        found, env, values = self._found, self._found.mapping(table, "env"), {}
        for key in env:
            values[key] = found.text(env, key, "")
            if not (asked := re.fullmatch(r"\$\{([^}:]+)(?::-(.*))?\}", values[key], re.DOTALL)):
                continue
            name, default = asked.groups()
            if self._options and name in self._options.pass_env and name in os.environ:
                values[key] = os.environ[name]
            elif default is not None:
                values[key] = default
            elif self._options:
                fix = f"If the task may have it, set it and add --pass-env {name}"
                found.error(f"'{key}' asks for this machine's {name}", env, key, fix)
        return values

    def network(self, phase: Map, environment: Map) -> str:
        found = self._found
        table = phase if "network_mode" in phase else environment
        online = found.flag(environment, "allow_internet", True)
        mode = found.choice(table, "network_mode", _MODES, _MODES[0 if online else 1])
        hosts = found.texts(table, "allowed_hosts")
        if hosts and mode != "allowlist":
            found.error(
                "'allowed_hosts' needs network_mode = \"allowlist\"", table, "allowed_hosts"
            )
        elif any("/" in host for host in hosts):
            refuse(found, "an address range in 'allowed_hosts'", table, "allowed_hosts")
        elif self._options and (missing := set(hosts) - set(self._options.allow_hosts)):
            # They could be on the user's private network, so the task's word is not enough.
            flags = " ".join(f"--allow-host {host}" for host in sorted(missing))
            fix = f"If it may reach them, add: {flags}"
            found.error("the task needs hosts that are not allowed", table, "allowed_hosts", fix)
        return mode

    def artifacts(self, document: Map, *, separate: bool) -> Iterator[str]:
        found = self._found
        entries = found.items(document, "artifacts")
        for entry in entries:
            source = entry
            if isinstance(entry, Map):
                source = found.text(entry, "source")
                self.only_main(entry)
                if separate and entry.get("exclude"):
                    refuse(found, "'exclude' with a separate verifier", entry, "exclude")
            if isinstance(source, str) and source.startswith("/") and ".." not in source.split("/"):
                yield os.path.normpath(source)
            else:
                message = "each artifact must be an absolute path with no '..'"
                found.error(message, document, "artifacts")

    def only_main(self, entry: Map) -> None:
        if self._found.text(entry, "service", "main") != "main":
            refuse(self._found, "a Compose service", entry, "service")

    def _size(self, environment: Map, key: str) -> int | None:
        found = self._found
        if f"{key}_mb" in environment or not (text := found.text(environment, key)):
            return found.integer(environment, f"{key}_mb", least=1)
        if size := re.fullmatch(r"(\d+(?:\.\d+)?) ?([KMG])(?:I?B)?", text.strip().upper()):
            return math.ceil(float(size[1]) * _MEGABYTES[size[2]])
        found.wrong(environment, key, "a size such as 512M or 2G")
        return None
