import pytest

from fairtrial.engine.scoring import verdict
from fairtrial.model import Check, Reply

PASS, FAIL, UNKNOWN = Check("p", True, 1.0), Check("f", False, 0.0), Check("u", None, None)


@pytest.mark.parametrize(
    ("checks", "threshold", "expected"),
    [
        ([], 0.0, ("ungraded", None)),
        ([PASS, PASS], 1.0, ("passed", 1.0)),
        ([PASS, FAIL], 1.0, ("failed", 0.5)),
        ([PASS] * 4 + [FAIL], 0.8, ("passed", 0.8)),
        ([PASS, UNKNOWN], 0.5, ("ungraded", None)),
        ([FAIL, UNKNOWN], 1.0, ("failed", 0.0)),
        ([PASS, Check("f", False, 0.9, veto="fail")], 0.8, ("failed", 0.95)),
        ([PASS, Check("f", False, 0.9, veto="zero")], 0.8, ("failed", 0.0)),
        ([Check("p", True, 1.0, weight=3), FAIL], 0.8, ("failed", 0.75)),
        ([Check("p", True, 1.0, weight=0)], 0.8, ("failed", 0.0)),
    ],
)
def test_checks_decide(checks, threshold, expected):
    assert verdict(checks, threshold, Reply()) == expected


def test_an_agent_that_crashed_or_ran_out_of_time_earns_nothing():
    assert verdict([PASS], 0.5, Reply(failure="exit status 1")) == ("failed", 0.0)
    assert verdict([PASS], 0.5, Reply(timed_out=True)) == ("timeout", 0.0)
