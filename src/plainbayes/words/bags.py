"""Moved."""

from plainbayes.words.cut import Bags as Bags
from plainbayes.words.cut import drop_repeats as drop_repeats
from plainbayes.words.cut import joined as joined
