"""One file for each family of graders."""
