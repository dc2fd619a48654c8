"""Reading AgentV's suite files into tests."""
