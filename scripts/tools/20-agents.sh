#!/bin/sh
# The real agent CLIs that the tests drive, and Harbor's validator, each in .tools/agents/<name>.
set -eu
PATH="$PWD/.tools/node/bin:$PATH"

# install NAME INSTALLER PACKAGE...: does nothing if those packages are there already.
install() {
    folder="$PWD/.tools/agents/$1" installer=$2
    shift 2
    [ "$(cat "$folder/installed" 2>/dev/null)" = "$*" ] && return
    echo "Installing $*"
    rm -rf "$folder"
    mkdir -p "$folder"
    "$installer" "$@"
    echo "$*" > "$folder/installed"
}

from_npm() {
    npm install --global --prefix "$folder" --no-audit --no-fund --loglevel error "$@"
}

from_pypi() {
    .venv/bin/uv venv --quiet --python .venv/bin/python "$folder"
    .venv/bin/uv pip install --quiet --compile-bytecode --python "$folder" "$@"
}

# The validator needs only pydantic, and none of the Python 3.12 that the rest of Harbor asks for.
validator() {
    .venv/bin/uv pip install --quiet --no-deps --python-version 3.12 --target "$folder" "$@"
}

install pi from_npm @earendil-works/pi-coding-agent@1.11.0
install pi-0.73 from_npm @mariozechner/pi-coding-agent@0.73.1
install claude from_npm @anthropic-ai/claude-code@2.1.358
install codex from_npm @openai/codex@0.177.4
install gemini from_npm @google/gemini-cli@0.72.0
install opencode from_npm opencode-ai@1.19.5
install copilot from_npm @github/copilot@1.0.102
install mini-swe-agent from_pypi mini-swe-agent==2.4.6
install harbor validator harbor==0.26.0
