"""Moved."""

from plainbayes.tuned.text_estimate import band_of as _band
from plainbayes.tuned.text_estimate import gain_of as _gain

__all__ = ["_band", "_gain"]
