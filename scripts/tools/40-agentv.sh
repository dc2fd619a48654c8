#!/bin/sh
# AgentV's npm release, whose scores the tests compare with fairtrial's, at .tools/agentv/bin.
set -eu
PATH="$PWD/.tools/node/bin:$PATH"
folder="$PWD/.tools/agentv" version=4.42.4

[ "$(cat "$folder/installed" 2>/dev/null)" = "$version" ] && exit 0
rm -rf "$folder"
mkdir -p "$folder"
npm install --global --prefix "$folder" --no-audit --no-fund --loglevel error "agentv@$version"
echo "$version" > "$folder/installed"
