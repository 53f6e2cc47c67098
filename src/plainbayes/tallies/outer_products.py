"""Moved."""

from plainbayes.tallies.moments import OuterProducts as OuterProducts
