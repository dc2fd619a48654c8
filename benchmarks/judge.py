"""What judging a web app costs beyond the app's own waits: `python -m benchmarks.judge`."""

from __future__ import annotations

import json
import statistics
import sys
from pathlib import Path

from benchmarks.timing import FAIRTRIAL, report, scratch, time_command

FEATURES = 30
PAGE = """\
<title>Notes</title><link rel=icon href=data:,><label>Note <input id=note></label>
<button onclick="out.textContent = `Kept ${note.value}`">Keep</button><p id=out>
"""
STEPS = [
    {"action": "open"},
    {"action": "fill", "label": "Note", "text": "milk"},
    {"action": "click", "text": "Keep"},
    {"action": "wait_for_text", "text": "Kept milk"},
]


def judge(project: Path, features: int, runs: int) -> tuple[float, list[dict[str, float]]]:
    """The whole command's seconds, and each feature's own figures."""
    listed = [
        {"id": f"f{n}", "title": "A note is kept", "judge": False, "steps": STEPS}
        for n in range(features)
    ]
    (project / "features.json").write_text(json.dumps({"features": listed}))
    flags = ("--project", "app", "--features", "features.json", "--json")
    timing = time_command([FAIRTRIAL, "bench", "judge", *flags], project, runs=runs, warm_up=False)
    result = json.loads(timing.stdout)
    (trial,) = result["trials"]
    if trial["status"] != "passed":
        sys.exit(f"the app did not pass: {trial['checks']}")
    record = json.loads(Path(result["run_dir"], "trials", trial["id"], "record.json").read_text())
    return timing.seconds, [check["details"] for check in record["checks"]]


def main() -> None:
    with scratch() as project:
        (project / "app").mkdir()
        (project / "app/index.html").write_text(PAGE)
        seconds, (only,) = judge(project, 1, runs=3)
        report("bench judge, 1 feature of 4 steps, less its waits", seconds - only["waited"])
        seconds, features = judge(project, FEATURES, runs=1)
        waited = sum(feature["waited"] for feature in features)
        report(f"bench judge, {FEATURES} such features, less their waits", seconds - waited)
        own = [feature["seconds"] - feature["waited"] for feature in features]
        report("each feature, with its evidence, less its waits: median", statistics.median(own))
        report("each feature, with its evidence, less its waits: slowest", max(own))


if __name__ == "__main__":
    main()
