"""Moved."""

from plainbayes.words.disguises import FEWEST_PARTED as FEWEST_PARTED
from plainbayes.words.disguises import LONGEST_DISGUISE as LONGEST_DISGUISE
from plainbayes.words.disguises import LONGEST_PART as LONGEST_PART
from plainbayes.words.disguises import SHORTEST_DISGUISE as SHORTEST_DISGUISE
from plainbayes.words.disguises import SHORTEST_PART as SHORTEST_PART
from plainbayes.words.disguises import SHORTEST_STRETCHED as SHORTEST_STRETCHED
from plainbayes.words.disguises import Lexicon as Lexicon
from plainbayes.words.disguises import readings as readings
from plainbayes.words.tokenizer import code_at as code_at
