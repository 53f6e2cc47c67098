"""Moved."""

from plainbayes.words.disguises import Lexicon as Lexicon
from plainbayes.words.tokenizer import code_at as code_at
