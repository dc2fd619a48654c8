import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairtrial.model import InputError, slug
from fairtrial.sandbox.output import Output
from fairtrial.store import Secrets, to_json

VALUE = "v4lue-0f-a-key"


@pytest.mark.parametrize(
    "environ",
    [
        {"OPENAI_API_KEY": VALUE},
        {"db_password": VALUE},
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


@pytest.mark.parametrize(
    "environ",
    [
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
