"""Moved."""

from plainbayes.values.numbers import Bins as Bins
