"""Moved."""

from plainbayes.server.live import folding as folding
