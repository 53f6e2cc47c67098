"""Moved."""

from plainbayes.server.live import no_model as no_model
