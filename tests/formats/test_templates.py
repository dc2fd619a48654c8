import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairtrial.formats.templates import Templates
from fairtrial.model import InputError

VALUES = {"a": {"items": [1, 2.0], "on": True}, "text": "<b>&", "none": None}
PIECES = [
    "{{ a }}",
    "{{a.items}}",
    "{{ a.on }}",
    "{{ text }}",
    "{{ none }}",
    "{{ x.y.z }}",
    "x",
    "\n",
    "$",
]


def test_values_print_as_in_nunjucks():
    template = "{{a.items}} {{a.items.length}} {{a.on}} {{text}} [{{x.y}}{{none}}] {{ a | dump }}"
    assert Templates().text(template, VALUES) == '1,2 2 true <b>& [] {"items":[1,2.0],"on":true}'


@pytest.mark.parametrize(
    ("template", "text"),
    [
        ("{% if text !== '<b>&' %}1{% elseif a.on === true %}2{% endif %} ===", "2 ==="),
        ("{{ '===' ~ \" elseif\" }}{% raw %}{{ a === b }}{% endraw %}", "=== elseif{{ a === b }}"),
        ("{{ text.toUpperCase().slice(1, 2) }} {{ ' A '.trim().toLowerCase() }}", "B a"),
        (
            "{{ a.items.join('+') }} {{ a.items.includes(1) }} {{ text.endsWith('x') }}",
            "1+2 true false",
        ),
    ],
)
def test_javascripts_operators_and_methods(template, text):
    assert Templates().text(template, VALUES) == text


def test_a_lone_variable_keeps_its_type():
    assert Templates().value("{{ a.items }}", VALUES) == [1, 2]
    assert Templates().value("{{ a.items }} ", VALUES) == "1,2 "


@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=6).map("".join))
def test_the_quick_way_agrees_with_jinja(template):
    assert Templates().text(template, VALUES) == Templates().text('{{ "" }}' + template, VALUES)


@pytest.mark.parametrize(
    "template",
    [
        "{{ text.__class__.__mro__ | list }}",
        "{{ text['__class__'] }}",
        "{{ a.items.append(1) }}",
        "{{ 9 ** 9999999 }}",
        "{{ text * 999999999 }}",
        "{{ text | center(99999999999) }}",
        "{% for i in range(99999) %}{% for j in range(99999) %}{% endfor %}{% endfor %}",
        "{% for a in text * 999 %}" * 3 + "{% endfor %}" * 3,
        "{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}",
        "{% include '/etc/passwd' %}",
    ],
)
def test_a_template_cannot_reach_out_or_run_away(template):
    with pytest.raises(InputError, match="the template cannot be used"):
        Templates().text(template, VALUES)
