"""The baseline agent's test scores on the example datasets, as the median of five seeds.

    python -m benchmarks.ml_quality [DATASET...]

The search uses the time that it is given, so a busy machine can lower the scores.
"""

from __future__ import annotations

import json
import os
import statistics
import sys
from pathlib import Path

from benchmarks.timing import FAIRTRIAL, scratch, time_once
from fairtrial.ml.metrics import METRICS

DATASETS = Path(__file__).parent.parent / "examples" / "datasets"
GOALS = {
    "splice_junctions": ("ACC", 0.955),
    "digits_png": ("ACC", 0.98),
    "concrete_strength": ("MAE", 4.6),
}
SEEDS = range(5)
TIME_LIMIT = 120


def score_of(dataset: str, metric: str, seed: int) -> float:
    argv = [FAIRTRIAL, "ml", "run", str(DATASETS / dataset), "--metric", metric, "--json"]
    with scratch() as project:
        timing = time_once([*argv, "--time-limit", str(TIME_LIMIT), "--seed", str(seed)], project)
    result = json.loads(timing.stdout)["ml"]
    score = float(result["test"][metric])
    print(
        f"  seed {seed}: {metric} {score:.4f}, {len(result['iterations'])} iterations, "
        f"{timing.seconds:.0f} s, load {os.getloadavg()[0]:.1f}",
        flush=True,
    )
    return score


def meets_its_goal(dataset: str) -> bool:
    metric, goal = GOALS[dataset]
    print(dataset, flush=True)
    median = statistics.median(score_of(dataset, metric, seed) for seed in SEEDS)
    is_met = METRICS[metric].merit(median) >= METRICS[metric].merit(goal)
    print(f"  median: {metric} {median:.4f}, goal {goal}: {'met' if is_met else 'MISSED'}")
    return is_met


if __name__ == "__main__":
    missed = [dataset for dataset in sys.argv[1:] or GOALS if not meets_its_goal(dataset)]
    sys.exit(f"Missed: {', '.join(missed)}" if missed else 0)
