"""The public Python API."""

from fairtrial.api.result import Result
from fairtrial.api.runs import cancel, load, regrade, resume, shell, start

__all__ = ["Result", "cancel", "load", "regrade", "resume", "shell", "start"]
