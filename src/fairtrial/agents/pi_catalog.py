"""The providers that the installed Pi knows. Their addresses and protocols change by version."""

from __future__ import annotations

import os
import shutil
import subprocess
from functools import cache

import msgspec
from msgspec import Struct

from fairtrial.agents.installs import npm_package
from fairtrial.gateway.providers import KNOWN
from fairtrial.model import Api

APIS: dict[str, Api] = {
    "openai-completions": "chat",
    "openai-responses": "responses",
    "anthropic-messages": "anthropic",
    "google-generative-ai": "gemini",
}
API_NAMES = {api: name for name, api in APIS.items()}

# Pi lists only the variables that are set, so it is shown an environment in which all are.
_DUMP = """
const { MODELS } = await import("./models.generated.js");
const { findEnvKeys } = await import("./env-api-keys.js");
process.env = new Proxy({}, { get: () => "set" });
const providers = Object.entries(MODELS).map(([name, models]) => [name, {
    keys: findEnvKeys(name) ?? [],
    models: Object.values(models).map(({ id, api, baseUrl }) => ({ id, api, baseUrl })),
}]);
const node = process.versions.node;
console.log(JSON.stringify({ node, providers: Object.fromEntries(providers) }));
"""


class Listed(Struct, frozen=True, rename="camel"):
    id: str = ""
    api: str = ""
    base_url: str = ""


class BuiltIn(Struct, frozen=True):
    keys: tuple[str, ...] = ()
    models: tuple[Listed, ...] = ()

    def find(self, pattern: str) -> Listed:
        """The model with this id, or one like it, or one at the provider's usual address."""
        alike = [model for model in self.models if model.id == pattern] or [
            model for model in self.models if pattern and pattern.lower() in model.id.lower()
        ]
        places = [Listed("", model.api, model.base_url) for model in alike or self.models]
        return max(dict.fromkeys(places), key=places.count, default=Listed())


class Catalog(Struct, frozen=True):
    providers: dict[str, BuiltIn]
    node: str | None = None
    """The version of the Node that Pi would run on."""


@cache
def catalog(program: str, path: str | None) -> Catalog:
    """Pi's own table. A Pi that is not from npm shows none, and the gateway's stands in."""
    package, node = npm_package(program, path), shutil.which("node", path=path)
    if package and node:
        scope = package.manifest["name"].text.partition("/")[0]
        for parent in (package.folder, *package.folder.parents):
            if os.path.isdir(folder := parent / f"node_modules/{scope}/pi-ai/dist"):
                argv = (node, "--input-type=module", "--eval", _DUMP)
                dump = subprocess.run(
                    argv, cwd=folder, env={"PATH": path or ""}, capture_output=True
                )
                if dump.returncode == 0:
                    return msgspec.json.decode(dump.stdout, type=Catalog)
    return Catalog(
        {
            name: BuiltIn(known.key_envs, (Listed("", API_NAMES[known.api], known.base_url),))
            for name, known in KNOWN.items()
            if known.base_url
        }
    )
