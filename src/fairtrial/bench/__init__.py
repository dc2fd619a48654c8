"""The door for 1ShotBench task folders."""
