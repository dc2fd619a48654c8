import shutil

import pytest

from tests.support.command import REPOSITORY, TOOLS


@pytest.mark.parametrize(
    ("suite", "flags"), [("declared", ()), ("extension", ("--builtin-allagents",))]
)
def test_an_example_runs_twice_and_follows_an_edit(fairtrial, suite, flags):
    fairtrial.put_on_path(TOOLS / "node/bin")
    example = REPOSITORY / "examples/workspace-setup"
    leave_out = shutil.ignore_patterns(".fairtrial", "results")
    shutil.copytree(example, fairtrial.project, dirs_exist_ok=True, ignore=leave_out)
    plugin = fairtrial.project / "plugins/house-style"

    def answers():
        trials = fairtrial("eval", f"evals/{suite}.eval.yaml", "--json", *flags).trials
        assert [trial["status"] for trial in trials] == ["passed"] * 3
        for trial in trials:
            assert ["--builtin-allagents" in flag for flag in trial["flags"]] == [True] * len(flags)
        return {trial["task"]: trial["output"] for trial in trials}

    first = answers()
    for file in ("AGENTS.md", ".github/prompts/tour.prompt.md"):
        assert (plugin / file).read_text().strip() in first["plugin-files-reach-the-prompt"]
    assert answers() == first

    (plugin / ".github/prompts/new.prompt.md").write_text("New")
    fairtrial.write({"template/AGENTS.md": "Edited in the template."})
    answer = answers()["plugin-is-installed"]
    assert "new.prompt.md" in answer
    assert "Edited in the template." in answer
