"""The public Python API.

from fairtrial import api

task = api.task("greet", "Write hello.txt", graders=[api.check("test -f hello.txt")])
result = api.run([task], {"toucher": api.command("touch hello.txt")})
print(result)
"""

from fairtrial.agents import Agent, AgentSettings, Needs, Seat
from fairtrial.api.defining import agent, check, command, run, task
from fairtrial.api.result import Result
from fairtrial.api.runs import cancel, load, regrade, resume, shell, start
from fairtrial.engine import Progress
from fairtrial.grading import Grader, Work
from fairtrial.model import (
    Budget,
    Check,
    Command,
    Event,
    FairtrialError,
    HarnessError,
    InputError,
    Limits,
    Options,
    Problem,
    Prompt,
    Record,
    Reply,
    Task,
)
from fairtrial.store import Store

__all__ = [
    "Agent",
    "AgentSettings",
    "Budget",
    "Check",
    "Command",
    "Event",
    "FairtrialError",
    "Grader",
    "HarnessError",
    "InputError",
    "Limits",
    "Needs",
    "Options",
    "Problem",
    "Progress",
    "Prompt",
    "Record",
    "Reply",
    "Result",
    "Seat",
    "Store",
    "Task",
    "Work",
    "agent",
    "cancel",
    "check",
    "command",
    "load",
    "regrade",
    "resume",
    "run",
    "shell",
    "start",
    "task",
]
