"""Moved."""

from plainbayes.values.written import Dialect as Dialect
