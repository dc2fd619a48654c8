"""AgentV's targets, as agents and judges."""
