"""Moved."""

from plainbayes.tables.table import PartialRows as PartialRows
from plainbayes.tables.table import Sliding as Sliding
from plainbayes.tables.table import Weight as Weight
