"""One file for each agent. Each is loaded only when it is asked for."""

from fairtrial.agents.protocol import Agent, Needs, Seat
from fairtrial.agents.registry import BUILT_IN, create
from fairtrial.agents.settings import AgentSettings

__all__ = ["BUILT_IN", "Agent", "AgentSettings", "Needs", "Seat", "create"]
