"""`bench judge`: a run of one trial, whose work is a folder that already exists."""
