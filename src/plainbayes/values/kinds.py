"""Moved."""

from plainbayes.values.notation import CLOCK as CLOCK
from plainbayes.values.notation import LEVEL as LEVEL
from plainbayes.values.notation import MARKS as MARKS
from plainbayes.values.notation import NUMBER as NUMBER
from plainbayes.values.notation import Notation as Notation
from plainbayes.values.notation import as_needed as as_needed
