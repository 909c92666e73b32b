"""What users read: terminal text, CI summaries and HTML."""
