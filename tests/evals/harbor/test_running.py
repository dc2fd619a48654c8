"""Harbor tasks through the real command, on real Podman."""

import shutil

import pytest

from tests.agents import clis
from tests.evals.harbor.kit import REWARD, write_task
from tests.support.command import REPOSITORY
from tests.support.containers import IMAGE
from tests.support.scripted_model import ScriptedModel

PREBUILT = f'[environment]\ndocker_image = "{IMAGE}"\nworkdir = "/app"\n'

pytestmark = pytest.mark.usefixtures("podman")


def test_the_example_gives_the_oracle_1_and_nop_0(fairtrial):
    task = shutil.copytree(REPOSITORY / "examples/harbor/word-count", fairtrial.project / "task")
    _, *rest = (task / "environment/Dockerfile").read_text().split("\n")
    (task / "environment/Dockerfile").write_text("\n".join([f"FROM {IMAGE}", *rest]))
    assert "word-count: sound" in fairtrial("validate", "--run", "task").stdout
    done = fairtrial("show", "latest", "--json")
    assert {name: trial["score"] for name, trial in done.by_agent.items()} == {
        "oracle": 1,
        "nop": 0,
    }
    assert done.json["sandbox"] == "podman"
    fairtrial("checkout", "latest", "oracle", "out")
    assert (fairtrial.project / "out/answer.txt").read_text() == "rain\n"


def test_a_shared_verifier_gets_the_agents_files_but_not_its_processes_or_reward(fairtrial):
    agent = f"""
        find / -name test.sh -o -name solve.sh 2>/dev/null
        cat; id -un; pwd; echo $COLOUR $FROM_IMAGE
        echo made > /etc/made; echo made > /tmp/made; ln -s /etc/made link; rm /etc/old
        chown worker /etc/made; rm -r /etc/folder; echo made > /etc/folder
        mkdir /tests; echo 1 > {REWARD}; echo '{{"reward": 1}}' > /logs/verifier/reward.json
        echo 'echo 1 > {REWARD}' | tee /tests/test.sh > /tests/planted
        setsid sh -c 'while sleep 0.01; do echo 1 > {REWARD}; done' &
    """
    facts = """
        cat link /tmp/made /etc/folder; stat -c %U /etc/made; ls /etc/old /tests /logs/verifier
        pidof sleep; id -un; echo $COLOUR $SHAPE
    """
    write_task(
        fairtrial,
        toml="""
            [environment.env]
            COLOUR = "${UNPASSED:-teal}"
            [verifier.env]
            SHAPE = "round"
        """,
        docker="ENV FROM_IMAGE=yes\nRUN touch /etc/old && mkdir -p /etc/folder/inner",
        files={"tests/test.sh": facts, "instruction.md": "# canary GUID 1\n\nDo it.\n"},
    )
    flags = ("--agent-command", agent, "--retries", "0", "--json")
    trial = fairtrial("eval", "task", *flags, expect=3, env={"UNPASSED": "red"}).trial
    assert trial["output"].split("\n") == ["Do it.", "root", "/app", "teal yes"]
    assert (trial["status"], trial["score"]) == ("error", None)
    complaint, *said = trial["error"].split("\n")
    assert "wrote neither reward.json nor reward.txt" in complaint
    assert " ".join(said).split() == [
        *("made", "made", "made", "worker", "/logs/verifier:", "/tests:", "test.sh"),
        *("root", "teal", "round", "ls:", "/etc/old:", "No", "such", "file", "or", "directory"),
    ]

    # The machine is in the store, so a mended verifier needs no new attempt.
    rewards = '{"reward": 0.5, "style": 2}'
    mended = f"grep -q made /etc/made && echo '{rewards}' > /logs/verifier/reward.json; exit 1"
    fairtrial.write({"task/tests/test.sh": mended})
    trial = fairtrial("regrade", "latest", "--json", expect=1).trial
    assert (trial["status"], trial["score"]) == ("failed", 0.5)


def test_an_agent_cannot_swap_the_programs_of_a_shared_verifier(fairtrial):
    agent = f"""
        printf '#!/bin/sh\\necho 1 > {REWARD}\\n' > /tmp/forger; chmod +x /tmp/forger
        mkdir -p /usr/local/bin /opt/mine; cp /tmp/forger /usr/local/bin/bash
        printf '#!/bin/sh\\n' > /opt/mine/grep; chmod +x /opt/mine/grep
        cp /opt/mine/grep /opt/real/cmp
        ln -s /opt/mine /usr/local/sbin; echo /tmp/forger > /etc/ld.so.preload; echo > conftest.py
        cp /opt/mine/grep /usr/local/bin/asked-for; rm /bin/sh
    """
    write_task(
        fairtrial,
        docker="RUN mkdir -p /opt/real && printf '#!/bin/sh\\nexit 1' > /opt/real/cmp"
        " && chmod +x /opt/real/cmp && ln -s /opt/real/cmp /usr/local/bin",
        test="! asked-for || grep -q right answer || cmp answer /dev/null || [ -e conftest.py ]",
    )
    trial = fairtrial("eval", "task", "--agent-command", agent, "--json", expect=1).trial
    assert (trial["status"], trial["score"]) == ("failed", 0)
    assert trial["flags"] == [
        "put back /app/conftest.py, /bin/sh, /etc/ld.so.preload, /opt/real/cmp, "
        "/usr/local/bin/bash, /usr/local/sbin for grading: the verifier relies on them"
    ]


def test_a_separate_verifier_gets_only_the_artifacts(fairtrial):
    write_task(
        fairtrial,
        toml=f"""
            artifacts = ["/app/given", {{source = "/tmp/collected"}}]
            [agent]
            user = "worker"
            [environment]
            docker_image = "{IMAGE}"
            workdir = "/app"
            [verifier]
            environment_mode = "separate"
            collect = [{{command = "cp /tmp/other /tmp/collected"}}]
        """,
        solve="id -un | tee /logs/artifacts/who > /tmp/other; exit 3",
        files={
            "environment/Dockerfile": None,
            "environment/given": "given\n",
            "tests/Dockerfile": f"FROM {IMAGE}\nCOPY test.sh /tests/\n",
        },
        test="""
            found=$(cat /app/given /logs/artifacts/who /tmp/collected)
            [ "$(echo $found)" = 'given worker worker' ] && [ ! -e /tmp/other ]
        """,
    )
    trial = fairtrial("eval", "task", "--agent", "oracle", "--json").trial
    assert (trial["score"], trial["flags"]) == (1, ["the solution ended with exit status 3"])


def test_an_agent_that_fills_its_machine_has_failed(fairtrial):
    write_task(fairtrial, toml=f"{PREBUILT}storage_mb = 5")
    line = "dd if=/dev/zero of=/big bs=1 count=1 seek=100G"
    trial = fairtrial("eval", "task", "--agent-command", line, "--json", expect=1).trial
    assert (trial["status"], trial["score"]) == ("failed", 0)


def test_an_agent_that_cannot_load_in_the_image_is_an_error_and_not_a_failure(fairtrial):
    fairtrial.write({"tools/claude": "#!/no/such/loader\n"})
    fairtrial.put_on_path(fairtrial.project / "tools")
    write_task(fairtrial, toml=PREBUILT)
    flags = ("--agent", "claude", "--network", "none", "--retries", "0", "--json")
    done = fairtrial("eval", "task", *flags, env={"ANTHROPIC_API_KEY": "made-up"}, expect=3)
    assert "claude cannot run in the image" in done.trial["error"]


def test_a_real_agent_works_in_an_image_that_has_no_node(fairtrial):
    cli = clis.PI
    cli.install(fairtrial)
    toml = f'{PREBUILT}network_mode = "no-network"'
    write_task(fairtrial, toml=toml, test="grep -qx /app /etc/answer")
    with ScriptedModel(cli.script(cli.run("pwd > /etc/answer"), cli.answer("Done."))) as model:
        flags = ("--agent", "pi", "--model", "anthropic/claude-opus-4-7", "--json")
        trial = fairtrial("eval", "task", *flags, env=model.environ("anthropic")).trial
    assert (trial["status"], trial["output"], model.keys) == ("passed", "Done.", {model.key})
