"""Moved."""

from plainbayes.files.cells import UNNAMED as UNNAMED
from plainbayes.files.cells import Wanted as Wanted
from plainbayes.files.cells import matched as matched
from plainbayes.files.cells import usable as usable
