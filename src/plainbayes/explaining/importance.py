"""Moved."""

from plainbayes.explaining.contributions import importances as importances
from plainbayes.explaining.contributions import spreads as spreads
