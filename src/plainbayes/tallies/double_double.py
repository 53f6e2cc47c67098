"""Moved."""

from plainbayes.tallies.moments import WEIGHT as WEIGHT
