"""Judging a web app: start it, drive it in a sealed browser, and weigh what was seen."""
