"""Moved."""

from plainbayes.server.answers import Gatherer as Gatherer
