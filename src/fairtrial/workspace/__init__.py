"""Bases, lent folders, deltas and repositories."""
