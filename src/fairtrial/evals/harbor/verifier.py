"""Running a task's `tests/test.sh`, and reading the reward that it leaves."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from statistics import fmean

import msgspec
from msgspec import Struct

from fairtrial.agents.reference import script
from fairtrial.evals.harbor.protection import flag_what_was_put_back, protected
from fairtrial.grading import Work
from fairtrial.model import Access, Check, Command, HarnessError, Outcome, Problem, shell

REWARDS = "/logs/verifier"
_LARGEST_REWARD = 1 << 20
_SHOWN = 1500


class Collector(Struct, frozen=True):
    """A shell line that runs on the agent's machine first, to prepare artifacts."""

    line: str
    timeout: float
    access: Access


class Verifier(Struct, frozen=True, omit_defaults=True):
    access: Access
    """Its machine has `REWARDS` among its outputs, so no file of the agent's is ever there."""
    timeout: float
    online: bool
    threshold: float = 1.0
    collectors: tuple[Collector, ...] = ()
    protects: bool = False
    """Whether it runs on the agent's machine, and gets the image's own basic programs there."""

    def problems(self, environ: Mapping[str, str]) -> list[Problem]:
        return []

    def grade(self, work: Work) -> Sequence[Check]:
        for each in self.collectors:
            outcome = self._run(work, shell(each.line), each.access, each.timeout, "collect")
            if outcome.exit_code != 0:
                work.flag(f"the collect command `{each.line}` failed")
        access = protected(work, self.access) if self.protects else self.access
        outcome = self._run(work, script("/tests/test.sh"), access, self.timeout, "verifier")
        if self.protects:
            flag_what_was_put_back(work)
        said = f"{outcome.stdout}\n{outcome.stderr}".strip()[-_SHOWN:]
        try:
            if outcome.timed_out:
                raise ValueError(f"took over {self.timeout:g} s")
            folder = f"{work.paths.control}/verifier"
            rewards = read_rewards(
                *(work.read(f"{folder}/reward.{kind}", _LARGEST_REWARD) for kind in ("json", "txt"))
            )
        except ValueError as error:
            raise HarnessError(f"the verifier {error}\n{said}".strip()) from None
        reward = rewards.get("reward", fmean(rewards.values()))
        score = min(max(reward, 0.0), 1.0)
        passed = score >= self.threshold
        reason = f"reward {reward:g}" if passed else f"reward {reward:g}\n{said}".strip()
        logs = tuple(log.name for log in outcome.logs)
        return [Check("reward", passed, score, reason, files=logs, details={"rewards": rewards})]

    def _run(
        self, work: Work, argv: tuple[str, ...], access: Access, timeout: float, log: str
    ) -> Outcome:
        return work.run(Command(argv, timeout=timeout, access=access, network=self.online, log=log))


def read_rewards(as_json: bytes | None, as_text: bytes | None) -> dict[str, float]:
    """Raises `ValueError`. A bad `reward.json` does not fall back to `reward.txt`."""
    if as_json is as_text is None:
        raise ValueError(f"wrote neither reward.json nor reward.txt in {REWARDS}")
    with suppress(ValueError):
        if as_json is None:
            rewards = {"reward": float(as_text or b"")}
        else:
            rewards = msgspec.json.decode(as_json, type=dict[str, float])
        if rewards and all(map(math.isfinite, rewards.values())):
            return rewards
    if as_json is None:
        raise ValueError("wrote a reward.txt that is not one finite number")
    raise ValueError("wrote a reward.json that is not an object of finite numbers")
