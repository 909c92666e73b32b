"""Recording which blocks and files a Python process uses."""
