#!/usr/bin/env bash
# Installs the tools that fairtrial is timed against, outside its own environment.
set -euo pipefail
cd "$(dirname "$0")/.."
export PATH=$PWD/.tools/node/bin:$PWD/.venv/bin:$PATH
peers=.tools/peers

if [ ! -x $peers/inspect/bin/inspect ]; then
  uv venv --quiet --clear --python .venv/bin/python $peers/inspect
  uv pip install --quiet --compile-bytecode --python $peers/inspect inspect-ai==0.3.299
fi
if [ ! -x $peers/promptfoo/node_modules/.bin/promptfoo ]; then
  mkdir -p $peers/promptfoo
  npm install --silent --prefix $peers/promptfoo --no-package-lock promptfoo@0.126.0
fi
