"""The door for AgentV suites and Harbor tasks."""
