"""Moved."""

from plainbayes.words.cut import Bags as Bags
