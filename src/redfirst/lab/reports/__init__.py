"""The lab's results as HTML, CSV and JSON."""
