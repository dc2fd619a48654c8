"""YAML, CSV, `.env` and templates, with errors that name file and line."""
