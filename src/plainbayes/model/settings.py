"""Moved."""

from plainbayes.model.model import Settings as Settings
from plainbayes.model.model import Tuning as Tuning
