"""Moved."""

from plainbayes.model.model import Priors as Priors
from plainbayes.model.model import Settings as Settings
from plainbayes.model.model import Tuning as Tuning
