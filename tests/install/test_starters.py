import json
import re
from pathlib import Path

from tests.install.kit import files_in


def test_init_replaces_nothing_and_then_writes_nothing(fairtrial):
    fairtrial.write({"suites/mine.yaml": "tests: []"})
    assert "suites: already exists" in fairtrial("init", expect=2).stderr
    assert files_in(fairtrial.project) == {"suites/mine.yaml"}


def test_init_prints_the_commands_that_the_readme_runs(fairtrial):
    commands = re.findall("Run it with: (.*)", fairtrial("init").stdout)
    assert len(commands) == 3
    readme = (Path(__file__).parents[2] / "README.md").read_text()
    assert [command for command in commands if f"\n{command}" not in readme] == []


def test_the_demo_uses_none_of_this_machines_keys_and_no_store(fairtrial):
    fairtrial.write({".git/HEAD": "", ".env": "GEMINI_API_KEY=made-up-key-1", "tmp/keep": ""})
    spy = """
        import os, sys
        with open(os.environ["SEEN"], "a") as seen:
            print(sys.orig_argv[3:4], os.environ.get("OPENAI_API_KEY"), file=seen)
    """
    fairtrial.write({"spy/sitecustomize.py": spy})
    here = fairtrial.project
    env = {"TMPDIR": here / "tmp", "FAIRTRIAL_STORE": here / "store", "PYTHONPATH": here / "spy"}
    env |= {"OPENAI_API_KEY": "made-up-key-2", "SEEN": here / "seen"}
    printed = fairtrial("demo", "bench", "eval", env=env).stdout
    assert "on purpose" in printed
    seen = set((here / "seen").read_text().splitlines())
    assert {"['demo'] made-up-key-2", "['bench'] None", "['eval'] None"} <= seen
    assert not (here / "store").exists()
    plans = [
        json.loads(file.read_text()) for file in here.glob("tmp/*/.fairtrial/runs/*/plan.json")
    ]
    assert len(plans) == 2
    assert not any(str(here / ".env") in plan.get("env_files", ()) for plan in plans)
