"""Runs the agent's greet.py with the assertion's `arguments`, and compares what it `prints`."""

import json
import subprocess
import sys

work = json.load(sys.stdin)
wanted = work["config"]
command = [sys.executable, "greet.py", *wanted["arguments"]]
ran = subprocess.run(command, cwd=work["workspace_path"], capture_output=True, text=True)
printed = ran.stdout.strip()
check = {"text": f"Prints {wanted['prints']}", "passed": printed == wanted["prints"]}
print(json.dumps({"assertions": [check | {"evidence": printed or ran.stderr}]}))
