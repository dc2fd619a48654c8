"""Graders of the answer's text."""

from __future__ import annotations

import json
from typing import Literal, NoReturn

from fairtrial.grading.verdict import Scorer, Submission, Verdict


class Contains(Scorer, frozen=True):
    values: tuple[str, ...]
    any_one: bool = False
    ignore_case: bool = False

    def score(self, submission: Submission) -> Verdict:
        fold = str.lower if self.ignore_case else str
        answer = fold(submission.answer)
        found = [value for value in self.values if fold(value) in answer]
        missing = [value for value in self.values if value not in found]
        if found and (self.any_one or not missing):
            return Verdict.of(True, f"The answer contains {_quoted(found)}")
        return Verdict.of(False, f"The answer lacks {_quoted(missing)}")


class Compare(Scorer, frozen=True):
    """Both sides are compared without the space around them."""

    value: str
    how: Literal["equal", "start with", "end with"] = "equal"

    def score(self, submission: Submission) -> Verdict:
        answer, value = _trimmed(submission.answer), _trimmed(self.value)
        passed = {
            "equal": answer == value,
            "start with": answer.startswith(value),
            "end with": answer.endswith(value),
        }[self.how]
        verb = "does" if passed else "does not"
        return Verdict.of(passed, f"The answer {verb} {self.how} {_quoted([self.value])}")


class IsJson(Scorer, frozen=True):
    def score(self, submission: Submission) -> Verdict:
        try:
            json.loads(submission.answer, parse_int=float, parse_constant=_refuse)
        except ValueError as error:
            return Verdict.of(False, f"The answer is not JSON: {error}")
        except RecursionError:
            return Verdict.crash("The answer nests too deeply to be read as JSON")
        return Verdict.of(True, "The answer is JSON")


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"JSON has no {constant}")


def _trimmed(text: str) -> str:
    return text.removeprefix("\ufeff").strip()


def _quoted(values: list[str]) -> str:
    return ", ".join(f'"{value}"' for value in values)
