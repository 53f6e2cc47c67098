"""Moved."""

from plainbayes.sources.scan import chosen_loss as chosen_loss
