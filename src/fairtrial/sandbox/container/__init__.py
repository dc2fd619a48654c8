"""Podman and Docker as a wall."""
