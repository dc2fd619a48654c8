"""Any program as the agent, and agents and graders from other packages."""

import tomllib

from fairtrial.agents.command import MOST_LINES
from fairtrial.report.atif import trajectory
from fairtrial.store.runs import RunFolder
from tests.agents.clis import bench_run, stored
from tests.support.command import REPOSITORY
from tests.support.scripted_model import ScriptedModel

EXAMPLE = REPOSITORY / "examples/extensions"
ASK = """
    curl -s "$OPENAI_BASE_URL/chat/completions" -H "Authorization: Bearer $MODEL_KEY" \\
        -H 'Content-Type: application/json' -d '{"model": "m", "messages": []}'; env > seen.txt
"""


def test_a_command_gets_the_prompt_twice_and_answers_on_its_output(fairtrial):
    agents = {"echo": 'cat; cat "$FAIRTRIAL_PROMPT_FILE"', "crash": "echo oops >&2; exit 7"}
    fairtrial.bench(agents, {"any": "true"})
    trials = bench_run(fairtrial, "--prompt=-é").by_agent
    assert (trials["echo"]["status"], trials["echo"]["output"]) == ("passed", "-é-é")
    assert trials["crash"]["flags"] == ["the agent failed: exit status 7: oops"]


def test_a_long_output_is_cut_in_the_transcript_and_is_one_step_in_the_export(fairtrial):
    fairtrial.bench({"it": "seq 50000"})
    done = bench_run(fairtrial)
    events = stored(fairtrial, done)[1]
    assert len(events) == MOST_LINES + 2 and events[-1]["text"].startswith("[cut")
    assert done.trial["output"].endswith("\n50000")
    folder = RunFolder(fairtrial.store / "runs" / done.json["run_id"])
    steps = trajectory(folder, *folder.records())["steps"]
    assert [step["source"] for step in steps] == ["user", "agent"]
    assert steps[1]["message"].startswith("1\n2\n")


def test_a_command_reaches_its_model_without_the_key(fairtrial):
    with ScriptedModel(["Hello."]) as model:
        settings = {"command": ASK, "base_url": model.base_url(), "api_key_env": "MODEL_KEY"}
        fairtrial.bench({"it": settings})
        trial = bench_run(fairtrial, env={"MODEL_KEY": model.key}).trial
    assert "Hello." in trial["output"] and trial["usage"]["input_tokens"] == model.total.input
    assert model.keys == {model.key} and fairtrial.files_holding(model.key) == []


def register_the_example(fairtrial):
    """Writes what `pip install` would, from the example's own `pyproject.toml`."""
    project = tomllib.loads((EXAMPLE / "pyproject.toml").read_text())["project"]
    info = fairtrial.folder / "site/example-0.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text(f"Name: {project['name']}\n")
    with (info / "entry_points.txt").open("w") as file:
        for group, points in project["entry-points"].items():
            print(
                f"[{group}]", *(f"{n} = {path}" for n, path in points.items()), sep="\n", file=file
            )
    fairtrial.env |= {"PYTHONPATH": f"{info.parent}:{EXAMPLE}", "PYTHONDONTWRITEBYTECODE": "1"}


def test_an_outside_agent_and_grader(fairtrial):
    register_the_example(fairtrial)
    with ScriptedModel(lambda request: f"touch {request.model}") as model:
        agents = {"tidy": "a", "messy": "a b c"}
        fairtrial.bench(
            {key: {"agent": "one-call", "model": files} for key, files in agents.items()},
            {"made": "ls a", "few": {"grader": {"type": "few-files", "limit": 2}}},
        )
        trials = bench_run(fairtrial, env=model.environ()).by_agent
    assert (trials["tidy"]["status"], trials["messy"]["status"]) == ("passed", "failed")
    assert trials["messy"]["checks"][1]["reason"] == "3 touched, of 2"
    assert trials["tidy"]["usage"]["requests"] == 1
