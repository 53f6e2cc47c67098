"""Moved."""

from plainbayes.words.cut import document_sizes as document_sizes
from plainbayes.words.cut import tokens_of as tokens_of
from plainbayes.words.cut import tokens_of_values as tokens_of_values
