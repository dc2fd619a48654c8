import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairtrial.agents.command import CommandAgent
from fairtrial.model import Entrant, InputError, Part, Plan, Prompt, Task, Trial, slug
from fairtrial.sandbox.output import Output
from fairtrial.store import Secrets, to_json
from fairtrial.store.typed_logins import conceal_typed_logins

VALUE = "v4lue-0f-a-key"


@pytest.mark.parametrize(
    "environ",
    [
        {"OPENAI_API_KEY": VALUE},
        {"db_password": VALUE},
        {"PASTED_KEY": f" {VALUE}\r\n"},
        {"AWS_SECRET_ACCESS_KEY": VALUE},
        {"DATABASE_URL": f"postgres://user:{VALUE}@db.example/app"},
        {"ENDPOINT": f"https://api.example/v1?version=2&api-key={VALUE}"},
        {"HEADERS": f"Authorization: Bearer {VALUE}"},
    ],
)
def test_a_secret_is_blanked_and_comes_back_for_a_stored_plan(environ):
    secrets = Secrets(environ)
    stored = secrets.blank(to_json({"prompt": f"use {VALUE}."}))
    assert VALUE.encode() not in stored
    assert json.loads(secrets.restore(stored, "plan.json")) == {"prompt": f"use {VALUE}."}
    with pytest.raises(InputError, match=next(iter(environ))):
        Secrets({}).restore(stored, "plan.json")


def test_a_key_may_start_with_a_slash():
    key = "/K7madeUp/bPxRfiCYmadeUp0123+madeUp456789"
    assert Secrets({"AWS_SECRET_ACCESS_KEY": key}).blank_text(key).startswith("[secret:")


@pytest.mark.parametrize(
    ("line", "login"),
    [
        (f"curl https://me:{VALUE}@a.example/", VALUE),
        (f"curl 'https://a.example/?v=1&api_key={VALUE}&x=1'", VALUE),
        (f'curl -H "x-api-key: {VALUE}" a.example', VALUE),
        (f'curl -H "Authorization: Basic {VALUE}" a.example', VALUE),
        ('curl -H "Authorization: Bearer $MY_TOKEN_2" https://me:${PASS_2}@a.example', None),
        ("echo Basic arithmetic-101: http://localhost:3000/a@b", None),
    ],
)
@pytest.mark.parametrize("is_in_prompt", [False, True])
def test_which_typed_logins_are_blanked(line, login, is_in_prompt):
    task = Task("t", Prompt(line if is_in_prompt else "Go."))
    plan = Plan("api", "", (Trial("t", task, Entrant("a", Part.of(CommandAgent(line)))),))
    conceal_typed_logins(plan, secrets := Secrets({}))
    blanked = line.replace(login, "[secret:login]") if login and not is_in_prompt else line
    assert secrets.blank_text(line) == blanked
    elsewhere = Secrets({"LOGIN_SECRET": VALUE})
    assert elsewhere.restore(secrets.blank_plan(to_json(plan)), "plan.json") == to_json(plan)


@pytest.mark.parametrize(
    "environ",
    [
        {"GOOGLE_APPLICATION_CREDENTIALS": "/home/Someone1/a/long/way/to/account.json"},
        {"MODEL": "claude-opus-4-7"},
        {"DB_PASSWORD": "postgres"},
        {"MAX_TOKENS": "10000000"},
        {"GIT_AUTHOR_NAME": "Some Long Name Here"},
        {"SSH_AUTH_SOCK": "/tmp/ssh-1/agent.1"},
        {"TOKENIZERS_PARALLELISM": "false-or-true"},
    ],
)
def test_ordinary_values_are_left_alone(environ):
    (value,) = environ.values()
    assert Secrets(environ).blank_text(value) == value


@given(
    pieces=st.lists(
        st.sampled_from([VALUE.encode(), VALUE[:5].encode(), b"\n", b"x"]), max_size=12
    ),
    size=st.integers(1, 20),
)
def test_output_is_the_same_however_it_is_cut_into_chunks(tmp_path_factory, pieces, size):
    secrets, whole, lines = Secrets({"A_KEY": VALUE}), b"".join(pieces), []
    output = Output(tmp_path_factory.mktemp("log") / "log", secrets, lines.append)
    for start in range(0, len(whole), size):
        output.feed(whole[start : start + size])
    assert output.finish().encode() == secrets.blank(whole)
    assert lines == secrets.blank(whole).splitlines(keepends=True)


@given(st.text(st.characters(), max_size=300), st.text(st.sampled_from("a./-"), max_size=4))
def test_a_slug_is_one_safe_name_for_one_name(one, other):
    assert slug(one).replace("-", "a").replace("_", "a").isalnum()
    assert len(slug(one)) < 100
    assert (slug(one) == slug(other)) == (one == other)
