"""The ML door's own costs: preparing large datasets, and its work in each iteration."""

from __future__ import annotations

import io
import json
import os
import shutil
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.timing import FAIRTRIAL, report, scratch, time_once

# The scripts do next to nothing, so that what is timed is the harness.
AGENT = """
mkdir -p model_training model_inference
echo 'import sys; open(sys.argv[6] + "/model", "w")' > model_training/train.py
cat > model_inference/inference.py <<'END'
import os, sys
if os.path.isdir(images := sys.argv[2] + "/images"):
    ids = [name[:-4] for name in os.listdir(images)]
else:
    ids = [line.partition(",")[0] for line in open(sys.argv[2] + "/data.csv")][1:]
open(sys.argv[4], "w").write("id,prediction\\n" + "".join(f"{name},1\\n" for name in ids))
END
"""


def write_split(folder: Path, ids: list[str], random: np.random.Generator) -> Path:
    (folder / "input").mkdir(parents=True)
    rows = (f"{name},{y:.3f}\n" for name, y in zip(ids, random.random(len(ids)), strict=True))
    (folder / "labels.csv").write_text("id,numeric_label\n" + "".join(rows))
    (folder.parent / "metadata.json").write_text('{"task_type": "regression"}')
    return folder / "input"


def write_table(folder: Path, ids: list[str], random: np.random.Generator) -> None:
    values = random.normal(size=(len(ids), 8)).round(3)
    with open(write_split(folder, ids, random) / "data.csv", "w") as file:
        file.write("id,a,b,c,d,e,f,g,h\n")
        for name, row in zip(ids, values, strict=True):
            file.write(f"{name},{','.join(map(str, row.tolist()))}\n")


def write_images(folder: Path, ids: list[str], random: np.random.Generator) -> None:
    images = write_split(folder, ids, random) / "images"
    images.mkdir()
    for name in ids:
        content = io.BytesIO()
        Image.fromarray(random.integers(256, size=(16, 16), dtype=np.uint8)).save(content, "PNG")
        (images / f"{name}.png").write_bytes(content.getvalue())


def disk_mb(folder: Path) -> float:
    """Each file counts once, however many folders share it."""
    paths = (f"{at}/{name}" for at, folders, files in os.walk(folder) for name in folders + files)
    return sum({s.st_ino: s.st_blocks for s in map(os.lstat, paths)}.values()) / 2048


def measure(what: str, write, count: int) -> None:
    with scratch() as project:
        ids, random = [f"r{n}" for n in range(count)], np.random.default_rng(0)
        write(project / "data/train", ids[count // 10 :], random)
        write(project / "data/test", ids[: count // 10], random)
        prepare = [FAIRTRIAL, "ml", "prepare", "data"]
        first = time_once(prepare, project)
        report(f"ml prepare, {what}", first.seconds)
        report(f"ml prepare, {what}: memory", first.peak_mb, unit="MB")
        report(f"ml prepare, {what}, unchanged", time_once(prepare, project).seconds)

        run = [FAIRTRIAL, "ml", "run", "data", "--agent-command", AGENT, "--no-score-to-beat"]
        sizes = []
        for iterations in (1, 4):
            for name in ("workspace", "outputs", ".fairtrial"):
                shutil.rmtree(project / name, ignore_errors=True)
            timing = time_once([*run, "--iterations", str(iterations), "--json"], project)
            sizes.append(disk_mb(project))
            if iterations == 1:
                report(f"ml run, {what}: one iteration, with start and end", timing.seconds)
        output = Path(json.loads(timing.stdout)["ml"]["output_dir"])
        states = output.glob("run/iteration_[123]/runtime_info/iteration_state.json")
        spans = [
            s["ended_at"] - s["started_at"] for s in (json.loads(f.read_text()) for f in states)
        ]
        report(f"ml run, {what}: each further iteration", float(np.median(spans)))
        report(f"ml run, {what}: disk for each", (sizes[1] - sizes[0]) / 3, unit="MB")
        report(f"ml run, {what}: the dataset on disk", disk_mb(project / "data"), unit="MB")


def main() -> None:
    measure("1,000 rows", write_table, 1000)
    measure("1,000,000 rows", write_table, 1_000_000)
    measure("100,000 images", write_images, 100_000)


if __name__ == "__main__":
    main()
