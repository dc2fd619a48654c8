"""The pages that the viewer serves and the HTML report embeds: their data, and `static/`."""
