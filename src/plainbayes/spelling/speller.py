"""Moved."""

from plainbayes.spelling import Speller as Speller
