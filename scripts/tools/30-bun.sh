#!/bin/sh
# Bun, which script graders start through, at .tools/bun/bin.
set -eu

version=1.5.0
[ "$(.tools/bun/bin/bun --version 2>/dev/null)" = "$version" ] && exit 0
PATH="$PWD/.tools/node/bin:$PATH" npm install --global --silent --allow-scripts=bun \
    --prefix "$PWD/.tools/bun" "bun@$version"
