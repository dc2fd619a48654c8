"""The variables that a sealed command gets."""

from __future__ import annotations

import os
from collections.abc import Mapping

from fairtrial.model import Paths
from fairtrial.sandbox.tools import CERTIFICATE_VARIABLES, INSTALL_VARIABLES, search_path

USER = "agent"

_KEPT = (
    *INSTALL_VARIABLES,
    *CERTIFICATE_VARIABLES,
    *("LANG", "LANGUAGE", "LC_ALL", "LC_CTYPE", "TZ", "TERM"),
    *("PYENV_ROOT", "PYENV_VERSION", "RBENV_ROOT", "ASDF_DATA_DIR", "MISE_DATA_DIR", "VOLTA_HOME"),
    *("LD_LIBRARY_PATH", "CUDA_VISIBLE_DEVICES", "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"),
)


def allowed_environment(environ: Mapping[str, str], paths: Paths) -> dict[str, str]:
    kept = {name: environ[name] for name in _KEPT if name in environ}
    if os.path.isdir(rustup := f"{environ.get('HOME')}/.rustup"):
        kept.setdefault("RUSTUP_HOME", rustup)
    return {
        "LANG": "C.UTF-8",
        **kept,
        # What the agent installs comes last, so that it cannot stand in for a grader's tools.
        "PATH": os.pathsep.join([*search_path(environ), f"{paths.home}/.local/bin"]),
        "HOME": paths.home,
        "TMPDIR": paths.tmp,
        "USER": USER,
        "LOGNAME": USER,
        "SHELL": "/bin/bash",
        # The system is read-only, so installs that would be global go to the private home.
        "NPM_CONFIG_PREFIX": f"{paths.home}/.local",
        "PIP_BREAK_SYSTEM_PACKAGES": "1",
    }


def java_proxy(port: int) -> dict[str, str]:
    """Java ignores the usual proxy variables. Maven gets its settings from `/etc/mavenrc`."""
    options = [
        f"-D{scheme}.proxyHost=127.0.0.1 -D{scheme}.proxyPort={port}"
        for scheme in ("http", "https")
    ]
    return {"JAVA_TOOL_OPTIONS": " ".join(options), "FAIRTRIAL_PROXY_PORT": str(port)}
