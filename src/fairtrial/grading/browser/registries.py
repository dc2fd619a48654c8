"""Telling an install that failed because a registry is down from one that is the app's fault."""

from __future__ import annotations

import re
from typing import NamedTuple
from urllib.parse import urlsplit

from fairtrial.grading.browser.python import own_python
from fairtrial.model import Command, HarnessError
from fairtrial.sandbox.stage import Stage


class _Registry(NamedTuple):
    tools: str
    variables: tuple[str, ...]
    """Those that name a mirror."""
    urls: tuple[str, ...]


_REGISTRIES = (
    _Registry(
        r"\b(npm|npx|pnpm|yarn|bun) +(install|i|ci|add)\b",
        ("NPM_CONFIG_REGISTRY", "npm_config_registry"),
        ("https://registry.npmjs.org/npm/latest",),
    ),
    _Registry(
        r"\b(pip3?|uv) +(install|sync|add)\b",
        ("PIP_INDEX_URL",),
        ("https://pypi.org/simple/pip/", "https://files.pythonhosted.org/"),
    ),
    _Registry(r"\bmvnw?\b", (), ("https://repo.maven.apache.org/maven2/",)),
)
_PROBE = """\
import os, sys, urllib.error, urllib.request
try:
    urllib.request.urlopen(os.environ.get(sys.argv[1], sys.argv[1]), timeout=30)
except urllib.error.HTTPError as error:
    sys.exit(str(error) if error.code >= 500 or error.code == 429 else 0)
except OSError as error:
    sys.exit(str(error))
"""


def raise_if_down(stage: Stage, failed_install: str = "") -> None:
    """Ask each registry that the app missed once more, from where the agent left nothing.

    Only the usual registries and the user's mirrors count, so naming a dead host gains nothing.
    """
    missed = {urlsplit(f"//{host}").hostname for host in stage.ticket.unreachable}
    for registry in _REGISTRIES:
        mirrors = {name: url for name in registry.variables if (url := stage.environ.get(name))}
        for target, url in (mirrors or {url: url for url in registry.urls}).items():
            host = urlsplit(url).hostname
            is_suspect = host in missed or re.search(registry.tools, failed_install)
            if is_suspect and (trouble := _trouble(stage, target)):
                raise HarnessError(f"the package registry at {host} is unreachable: {trouble}")


def _trouble(stage: Stage, target: str) -> str | None:
    python, access = own_python()
    with stage.aside("registry") as clean:
        argv = (*python, "-c", _PROBE, target)
        outcome = clean.run(Command(argv, timeout=60, access=access, network=True, log="probe"))
        # Under `--network none` the agent knew that it could install nothing.
        if outcome.exit_code == 0 or clean.ticket.refused or clean.ticket.policy.network == "none":
            return None
    return outcome.stderr.strip()[-300:] or "it gave no answer"
