"""The `baseline` agent: automated machine learning, with no language model."""
