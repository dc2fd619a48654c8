"""A run's results in AgentV's layout."""
