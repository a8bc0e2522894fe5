"""The HTML report: one file without scripts or links, so it works offline and text stays text."""
