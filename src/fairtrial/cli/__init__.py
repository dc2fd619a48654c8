"""Arguments and progress."""
