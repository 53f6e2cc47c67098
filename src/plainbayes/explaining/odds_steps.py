"""Moved."""

from plainbayes.explaining.calculation import account as account
from plainbayes.explaining.calculation import percent as percent
