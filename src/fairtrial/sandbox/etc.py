"""The sandbox's own `/etc`. The host's holds passwords, private keys and mirror logins."""

from __future__ import annotations

import os
from contextlib import suppress
from fnmatch import fnmatchcase

from fairtrial.model import Paths
from fairtrial.sandbox.environment import USER

_COPIED = (
    "debian_version",
    "ld.so.cache",
    "ld.so.conf",
    "locale.alias",
    "localtime",
    "lsb-release",
    "maven/logging/simplelogger.properties",
    "maven/m2.conf",
    "mime.types",
    "os-release",
    "protocols",
    "resolv.conf",
    "services",
    "shells",
    "ssl/cert.pem",
    "ssl/openssl.cnf",
    "timezone",
)
_SHOWN = ("alternatives", "fonts", "java*", "crypto-policies", "R", "texmf", "ImageMagick-*")
_CERTIFICATES = ("ssl/certs", "ca-certificates/extracted", "pki/tls/certs", "pki/ca-trust")

_MAVEN = """\
if [ -n "$FAIRTRIAL_PROXY_PORT" ]; then
  proxy="<host>127.0.0.1</host><port>$FAIRTRIAL_PROXY_PORT</port>"
  proxy="$proxy<nonProxyHosts>localhost|127.*</nonProxyHosts>"
  settings=$(mktemp)
  echo "<settings><proxies>
    <proxy><id>http</id><protocol>http</protocol>$proxy</proxy>
    <proxy><id>https</id><protocol>https</protocol>$proxy</proxy>
  </proxies></settings>" > "$settings"
  set -- --global-settings "$settings" "$@"
fi
"""

# After `pip install`, pyenv rewrites its shims, and fails the command if it cannot.
_PYENV = """\
if [ -n "$PYENV_REHASH_REAL_COMMAND" ]; then
  unset PYENV_REHASH_REAL_COMMAND
  PYENV_COMMAND_PATH="$(pyenv-which "$PYENV_COMMAND")"
  PYENV_BIN_PATH="${PYENV_COMMAND_PATH%/*}"
fi
"""


def write_etc(folder: str, paths: Paths, uid: int, gid: int) -> list[str]:
    """Fill `folder`, and give the host's folders that are to be mounted on it."""
    files = {
        "passwd": f"root:x:0:0::/root:/bin/sh\n{USER}:x:{uid}:{gid}::{paths.home}:/bin/bash\n",
        "group": f"root:x:0:\n{USER}:x:{gid}:\n",
        "hosts": "127.0.0.1 localhost trial\n::1 ip6-localhost\n",
        "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
        "profile": "# Empty, so that a login shell keeps PATH.\n",
        "gitconfig": f"[user]\nname = {USER}\nemail = {USER}@localhost\n",
        "mavenrc": _MAVEN,
        "pyenv.d/exec/read-only.bash": _PYENV,
    }
    contents = {name: text.encode() for name, text in files.items()}
    for name in _COPIED:
        with suppress(OSError), open(f"/etc/{name}", "rb") as source:
            contents[name] = source.read()
    named = (n for n in os.listdir("/etc") if any(fnmatchcase(n, glob) for glob in _SHOWN))
    shown = [name for name in (*named, *_CERTIFICATES) if os.path.isdir(f"/etc/{name}")]
    for name in {"", *shown, *map(os.path.dirname, contents)}:
        os.makedirs(f"{folder}/{name}", exist_ok=True)
    for name, content in contents.items():
        with open(f"{folder}/{name}", "wb") as file:
            file.write(content)
    return [f"/etc/{name}" for name in shown]
