#!/usr/bin/env bash
# Sets up a Debian or Ubuntu machine. `install` is enough to use fairtrial; `tests` adds the rest.
set -euo pipefail
cd "$(dirname "$0")/.."

has() { command -v "$1" >/dev/null; }

# Each argument is PROGRAM:PACKAGE. Installs the packages whose program is missing.
system_packages() {
  local missing=()
  for pair in "$@"; do has "${pair%%:*}" || missing+=("${pair#*:}"); done
  apt_install "${missing[@]}"
}

apt_install() {
  [ $# -gt 0 ] || return 0
  if ! has apt-get; then
    echo "Please install these with your package manager, and try again: $*" >&2
    exit 1
  fi
  local sudo=()
  if [ "$(id -u)" != 0 ]; then
    echo "These system packages are missing, and installing them needs sudo: $*" >&2
    sudo=(sudo)
  fi
  "${sudo[@]}" apt-get update -qq
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@"
}

# Any Python 3 can fetch uv, and uv finds or fetches a Python that is new enough.
install() {
  [ "$(uname)" != Linux ] || system_packages bwrap:bubblewrap nsenter:util-linux
  system_packages python3:python3 git:git
  if [ .venv/installed -nt pyproject.toml ]; then return; fi
  local uv=uv
  if ! has uv; then
    python3 -c 'import ensurepip' 2>/dev/null || apt_install python3-venv
    python3 -m venv .tools/uv
    .tools/uv/bin/pip install --quiet uv
    uv=.tools/uv/bin/uv
  fi
  [ -x .venv/bin/python ] || "$uv" venv --quiet --python "${PYTHON:->=3.11}" .venv
  echo "Installing fairtrial into .venv" >&2
  "$uv" pip install --quiet --compile-bytecode --python .venv --editable '.[all]' --group dev
  .venv/bin/python -m compileall -q src
  touch .venv/installed
}

fetch_micromamba() {
  local platform=linux-64
  [ "$(uname -m)" != aarch64 ] || platform=linux-aarch64
  if [ ! -x .tools/micromamba/bin/micromamba ]; then
    mkdir -p .tools/micromamba
    curl -fsSL "https://micro.mamba.pm/api/micromamba/$platform/latest" |
      tar -xj -C .tools/micromamba bin/micromamba
  fi
  PATH=$PWD/.tools/micromamba/bin:$PATH
}

tests() {
  system_packages curl:curl openssl:openssl bzip2:bzip2 rg:ripgrep fdfind:fd-find chromium:chromium \
    javac:default-jdk-headless pdftotext:poppler-utils script:bsdutils \
    podman:podman runc:runc newuidmap:uidmap
  /usr/bin/python3 -c 'import pip, ensurepip' 2>/dev/null || apt_install python3-pip python3-venv
  has micromamba || fetch_micromamba
  for script in scripts/tools/*.sh; do bash "$script"; done
}

"$1"
