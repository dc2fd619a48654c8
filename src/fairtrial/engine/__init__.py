"""A trial's life, scheduling, retries and executors."""

from fairtrial.engine.progress import Progress
from fairtrial.engine.run import Run
from fairtrial.engine.steps import step

__all__ = ["Progress", "Run", "step"]
