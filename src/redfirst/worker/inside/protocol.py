"""How a process learns that it is a worker. Every run loads this, so the messages are in a module of their own."""

VERSION = 5
VARIABLE = "REDFIRST_WORKER"
"""Tells a process to be a worker. It holds `VERSION` and the time at which the process was started."""
FRESH = "REDFIRST_FRESH"
"""If this variable is set, no worker forks."""
STOP_FILE = "stopping"
"""While a file of this name is in a sandbox's folder, an interrupt is redfirst's and not a test's own."""
