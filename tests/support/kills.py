"""Killing a run again and again, and seeing that it keeps what it has finished."""

import json


def records_by_file(fairtrial):
    files = fairtrial.store.glob("runs/*/trials/*/record.json")
    return {file: json.loads(file.read_text()) for file in files}


def kill_and_resume(fairtrial, command, times, wait):
    """Each kill comes when `wait(harness)` returns. Gives the records that the last one left."""
    seen = {}
    for _ in range(times):
        harness = fairtrial.spawn(*command)
        wait(harness)
        harness.kill()
        harness.communicate()
        now = records_by_file(fairtrial)
        assert seen.items() <= now.items()
        seen, command = now, ("resume", "latest")
    return seen
