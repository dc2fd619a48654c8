"""Every benchmark, one after another. Run it on a machine that is otherwise idle."""

import subprocess
import sys

NAMES = ("peers", "bench", "growth", "validate", "gateway", "viewer", "judge", "cluster", "ml")

for name in NAMES:
    print(f"\n== {name}", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
