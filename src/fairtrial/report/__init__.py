"""Statistics, comparison and exports."""
