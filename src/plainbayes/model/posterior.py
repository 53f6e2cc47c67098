"""Moved."""

from plainbayes.model.scoring import TIE as TIE
from plainbayes.model.scoring import first_best as first_best
from plainbayes.model.scoring import most_probable as most_probable
from plainbayes.model.scoring import to_posterior as to_posterior
