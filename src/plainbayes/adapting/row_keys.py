"""Moved."""

from plainbayes.adapting.corrections import Keys as Keys
from plainbayes.adapting.corrections import cell_borders as cell_borders
