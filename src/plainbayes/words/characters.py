"""Moved."""

from plainbayes.words.tokenizer import EMOJI as EMOJI
from plainbayes.words.tokenizer import INVISIBLE as INVISIBLE
from plainbayes.words.tokenizer import LETTER as LETTER
from plainbayes.words.tokenizer import MARK as MARK
from plainbayes.words.tokenizer import PUNCTUATION as PUNCTUATION
from plainbayes.words.tokenizer import SPACE as SPACE
from plainbayes.words.tokenizer import UNSPACED as UNSPACED
from plainbayes.words.tokenizer import alphabet as alphabet
from plainbayes.words.tokenizer import data_lines as data_lines
from plainbayes.words.tokenizer import fold as fold
from plainbayes.words.tokenizer import kind_of as kind_of
