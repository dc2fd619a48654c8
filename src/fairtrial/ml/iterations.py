"""The loop of a run. Each iteration is one trial."""

from __future__ import annotations

import time
from pathlib import Path

from msgspec.structs import replace

from fairtrial.engine.run import Run
from fairtrial.ml import environment
from fairtrial.ml.archive import archive
from fairtrial.ml.baseline.agent import Baseline, problems
from fairtrial.ml.clock import SHORTEST_TURN, Clock
from fairtrial.ml.config import BASELINE
from fairtrial.ml.contract import Contracted
from fairtrial.ml.folders import building, write_json
from fairtrial.ml.grader import Evaluation, figure
from fairtrial.ml.layout import STATE, Iteration, read
from fairtrial.ml.planning import create_agent, iteration_trial_id
from fairtrial.ml.prompt import Turn, write_prompt
from fairtrial.ml.scripts import hardware
from fairtrial.ml.study import Study
from fairtrial.ml.submission import EXTRAS
from fairtrial.model import (
    GRADED,
    Access,
    Copy,
    Entrant,
    Mount,
    Part,
    Prompt,
    Recipe,
    Record,
    Task,
    Trial,
)

_AGENTS_SHARE = 0.6
"""Of the time that is left for an iteration. Training and scoring get the rest."""
_SEARCH_SHARE, _LAST_SEARCH_SHARE, _TRAINING_SHARE = 0.38, 0.5, 0.14
_QUICK_SEARCH, _LONGEST_QUICK_SEARCH = 10.0, 180.0
_LONGEST_DRY_RUN = 60.0


class Loop:
    def __init__(self, run: Run, study: Study, clock: Clock) -> None:
        self.run, self.study, self.clock = run, study, clock
        self.config, self.layout = study.config, study.layout
        self.agent = self.config.agent or BASELINE

    def is_over(self) -> bool:
        done = self.layout.iterations()
        if self._is_begun(len(done)):
            return False
        own = done[self.config.first_iteration :]
        is_stuck = any(e.is_last and (self.config.stop_early or e.failure) for e in own)
        return len(done) >= self.config.iterations or is_stuck or not self.clock.has_room()

    def iterate(self) -> Record:
        """Do the next iteration, or the rest of it. One that the engine graded is archived."""
        number = len(self.layout.iterations())
        score_to_beat = self._score_to_beat()
        turn = self._turn(number)
        prompt = write_prompt(self.study, turn, score_to_beat)
        self._open(turn, prompt)
        self.run.say(f"Iteration {number}")
        trial = self._trial(turn, prompt)
        self.run.check([replace(trial, id="probe")])  # The plan had only a sketch of the first.
        self.run.execute([trial])
        [record] = (each for each in self.run.records() if each.id == trial.id)
        if record.status in GRADED:
            state = archive(
                self.study, record, self.run.folder.trial(record.id), turn.split_version
            )
            score = figure(state.selection(self.config.metric))
            failed = f"  failed: {(state.failure or '').strip()}"
            self.run.say(failed if state.failure else f"  {self.config.metric} {score} (selection)")
        return record

    def _is_begun(self, number: int) -> bool:
        file = self.layout.current / STATE
        return file.exists() and read(file, Iteration).iteration == number

    def _turn(self, number: int) -> Turn:
        config, room = self.config, self.clock.room()
        working = [each for each in self.layout.iterations() if each.status == "success"]
        agent_seconds, train_seconds = config.agent_timeout, config.run_python_tool_timeout
        if room is not None:
            room = max(room, SHORTEST_TURN)
            agent_seconds = min(agent_seconds, max(_AGENTS_SHARE * room, SHORTEST_TURN))
            rest = (1 - _AGENTS_SHARE) * room / (1 + self.clock.refit_factor())
            train_seconds = min(train_seconds, max(rest, SHORTEST_TURN))
        version = working[-1].split_version if working else 0
        return Turn(number, version, self._may_split(number), agent_seconds, train_seconds)

    def _may_split(self, number: int) -> bool:
        config, data = self.config, self.study.data
        if "validation" in data.splits and not data.metadata.mergeable:
            return False
        if config.split_timeout is not None:
            return self.clock.elapsed < config.split_timeout
        return config.split_allowed_iterations is None or number < config.split_allowed_iterations

    def _open(self, turn: Turn, prompt: str) -> None:
        """Make `current_iteration/`, or carry on with the one that a crash left."""
        current, now = self.layout.current, time.time()
        if self._is_begun(turn.iteration):
            state = read(current / STATE, Iteration)
            worked = (current / STATE).stat().st_mtime - state.started_at
            write_json(current / STATE, replace(state, started_at=now - max(worked, 0)))
            return
        state = Iteration(
            iteration=turn.iteration,
            started_at=now,
            agent=self.agent,
            split_version=turn.split_version,
        )
        with building(current) as draft:
            (draft / self.layout.step.name).mkdir()
            write_json(draft / STATE, state)
            write_json(
                draft / "runtime_info/iteration_metadata.json", {"iteration": turn.iteration}
            )
            (draft / "runtime_info/system_prompt.txt").touch()
            (draft / "runtime_info/base_prompt.txt").write_text(self.run.redact(prompt), "utf-8")

    def _trial(self, turn: Turn, prompt: str) -> Trial:
        site, room = self.study.site, self.clock.room()
        split = self.layout.split(turn.split_version)
        extras = split / "train" / EXTRAS
        timeout, deadline = turn.agent_seconds, None if room is None else time.time() + room
        grader = Evaluation(site, turn.split_version, turn.may_split, deadline)
        if self.agent == BASELINE:
            # It fits its model and the refit to the time itself, and a first one is worth a wait.
            agent = Part.of(self._baseline(*self._search_seconds(room)))
            if room is None or not self.study.ranked():
                timeout, grader = self.config.agent_timeout, replace(grader, deadline=None)
            else:
                timeout = min(max(room, SHORTEST_TURN), self.config.agent_timeout)
        else:
            grader = replace(grader, refit_factor=self.clock.refit_factor())
            dry_run = min(_LONGEST_DRY_RUN, turn.train_seconds, turn.agent_seconds / 4)
            real = Part.of(create_agent(self.config))
            agent = Part.of(Contracted(real, site, turn.split_version, turn.may_split, dry_run))
        task = Task(
            f"iteration_{turn.iteration}",
            Prompt(prompt),
            Recipe((Copy(str(extras), EXTRAS),) if extras.exists() else ()),
            (Part.of(grader),),
            timeout=timeout,
            access=self._access(split, writable=self.agent != BASELINE),
            protect=(),
        )
        return Trial(
            iteration_trial_id(turn.iteration, self.agent), task, Entrant(self.agent, agent)
        )

    def _access(self, split: Path, *, writable: bool) -> Access:
        own = Access(
            mounts=(Mount(str(self.layout.run)),),
            env={"FAIRTRIAL_DATA": str(split)},
            workdir=f"/trial/{self.layout.step.name}",
        )
        shared = environment.access(self.layout.environment, writable=writable)
        return shared | hardware(self.config.cpu_only) | own

    def _search_seconds(self, room: float | None) -> tuple[float, float]:
        """How long the baseline may search, and how long its model may train."""
        longest = self.config.run_python_tool_timeout / 2
        if room is None:
            search = min(20 + len(self.study.data.splits["train"].labels) / 200, 600)
            return search, min(search / 2, longest)
        is_last = len(self.layout.iterations()) + 1 == self.config.iterations
        search = (_LAST_SEARCH_SHARE if is_last else _SEARCH_SHARE) * room
        search = min(search, self.config.agent_timeout / 2)
        return max(search, 2.0), min(max(_TRAINING_SHARE * room, 1.0), longest)

    def _baseline(self, search_seconds: float, train_seconds: float) -> Baseline:
        metadata, done = self.study.data.metadata, self.layout.iterations()
        earlier = [each for each in done if each.status == "success" and each.agent == BASELINE]
        return Baseline(
            metadata.task_type,
            self.config.metric,
            metadata.classes,
            search_seconds,
            train_seconds,
            self.config.seed,
            earlier=str(self.layout.iteration(earlier[-1].iteration)) if earlier else None,
            group_column=metadata.group_column,
        )

    def _score_to_beat(self) -> float | None:
        """The baseline's quick result. Its model is thrown away with the stage."""
        file, split = self.layout.extras / "score_to_beat.json", self.layout.split(0)
        if self.agent == BASELINE or not self.config.score_to_beat:
            return None
        if not file.exists():
            room = self.clock.room()
            patience = (
                _LONGEST_QUICK_SEARCH if room is None else min(_LONGEST_QUICK_SEARCH, room / 4)
            )
            score, seconds = None, min(_QUICK_SEARCH, 0.4 * patience)
            if seconds >= 2 and not problems(split / "train" / "input"):
                with self.run.stage("score-to-beat") as stage:
                    baseline = replace(self._baseline(seconds, seconds), earlier=None)
                    access = replace(self._access(split, writable=False), workdir=None)
                    score = baseline.quick_score(stage, access, patience)
            if score is not None:
                self.run.say(f"The score to beat: {self.config.metric} {figure(score)}")
            write_json(file, {self.config.metric: score})
        return read(file, dict[str, float | None])[self.config.metric]
