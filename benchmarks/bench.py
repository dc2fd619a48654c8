"""`fairtrial bench run`, with and without a check that runs a program."""

from __future__ import annotations

import json
import os
import sys

from benchmarks.timing import FAIRTRIAL, report, scratch, time_command, write_tree

CHECK = {"features": [{"id": "done", "title": "Done", "check": "test -s out.txt"}]}
JOBS = (
    # Trials, files, with a check, goal in seconds.
    (1, 0, False, 0.19),
    (100, 0, False, 0.75),
    (100, 0, True, 1.4),
    (100, 10_000, False, 3.3),
    (100, 10_000, True, 6.5),
)


def main() -> None:
    for trials, files, checked, goal in JOBS:
        with scratch() as project:
            task = project / "task"
            (task / "line-workspace").mkdir(parents=True)
            (task / "line-workspace/bench.toml").write_text('command = "echo done | tee out.txt"')
            (task / "PRD.md").write_text("Say done.")
            write_tree(task / "starter", files)
            if checked:
                (task / "features.json").write_text(json.dumps(CHECK))
            argv = [FAIRTRIAL, "bench", "run", "task", "--repeat", str(trials), "--json"]
            timing = time_command(argv, project, runs=3 if files else 5, before=os.sync)
        outcomes = [(t["status"], t["output"]) for t in json.loads(timing.stdout)["trials"]]
        if outcomes != [("passed" if checked else "ungraded", "done")] * trials:
            sys.exit("Some trials did not do their work.")
        job = f"bench run: {trials} trials, {files:,} files" + ", with a check" * checked
        report(job, timing.seconds, goal)


if __name__ == "__main__":
    main()
