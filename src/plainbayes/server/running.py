"""Moved."""

from plainbayes.server.app import run as run
