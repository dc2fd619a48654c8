"""The wall on macOS."""
