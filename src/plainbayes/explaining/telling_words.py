"""Moved."""

from plainbayes.explaining.reasons import has_pieces as has_pieces
