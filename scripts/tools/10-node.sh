#!/bin/sh
# Node 22.19 or later, which Pi needs, at .tools/node/bin.
set -eu

new_enough() {
    "$1" -e 'const [major, minor] = process.versions.node.split(".").map(Number);
             process.exit(major > 22 || (major === 22 && minor >= 19) ? 0 : 1)' 2>/dev/null
}

new_enough .tools/node/bin/node && exit 0
mkdir -p .tools
rm -rf .tools/node

if new_enough node; then
    prefix=$(node -p 'path.resolve(process.execPath, "../..")')
    if [ -x "$prefix/bin/npm" ]; then
        ln -s "$prefix" .tools/node
        exit 0
    fi
fi
micromamba create --yes --quiet --prefix "$PWD/.tools/node" --channel conda-forge nodejs=22.22.3
