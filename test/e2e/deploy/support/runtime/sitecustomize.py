"""Loads the socket guard into each Python process that has this directory in PYTHONPATH."""

import loopback_only
