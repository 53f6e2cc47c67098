"""Moved."""

from plainbayes.tuning.folds import row_folds as row_folds
