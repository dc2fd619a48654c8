"""An iteration's report, as Markdown and as PDF."""
