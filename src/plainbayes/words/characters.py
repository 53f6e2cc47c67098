"""Moved."""

from plainbayes.words.tokenizer import data_lines as data_lines
