"""The policy, and one file for each kind of wall."""
