"""Moved."""

from plainbayes.values.frame import LARGEST as LARGEST
from plainbayes.values.frame import Bins as Bins
from plainbayes.values.frame import Numbers as Numbers
from plainbayes.values.frame import refuse_huge as refuse_huge
