"""Harbor tasks on the tests' local image."""

from tests.support.containers import IMAGE

REWARD = "/logs/verifier/reward.txt"


def write_task(fairtrial, name="task", *, test="true", solve="true", toml="", docker="", files=()):
    """`test` is a shell condition for a reward of 1."""
    parts = {
        "task.toml": toml,
        "instruction.md": "Do the task.\n",
        "environment/Dockerfile": f"FROM {IMAGE}\nWORKDIR /app\n{docker}\n",
        "tests/test.sh": f"if {test}\nthen echo 1; else echo 0; fi > {REWARD}\n",
        "solution/solve.sh": solve,
        **dict(files),
    }
    fairtrial.write({f"{name}/{path}": text for path, text in parts.items() if text is not None})
