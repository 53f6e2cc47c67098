"""Moved."""

from plainbayes.explaining.calculation import chart as chart
