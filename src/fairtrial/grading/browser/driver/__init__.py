"""Drives Chromium. It is copied into the browser's sandbox, and imports nothing of fairtrial."""
