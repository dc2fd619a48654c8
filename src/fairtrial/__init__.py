"""Run AI agents on real tasks in sealed workspaces. The Python API is `fairtrial.api`."""

__version__ = "0.1.0"
