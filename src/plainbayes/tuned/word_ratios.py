"""Moved."""

from plainbayes.tuned.text_estimate import N_FREQUENCIES as N_FREQUENCIES
from plainbayes.tuned.text_estimate import STRENGTHS as STRENGTHS
from plainbayes.tuned.text_estimate import band_of as _band
from plainbayes.tuned.text_estimate import class_shares as class_shares
from plainbayes.tuned.text_estimate import gain_of as _gain
from plainbayes.tuned.text_estimate import n_views as n_views
from plainbayes.tuned.text_estimate import sorts_of as sorts_of

__all__ = ["_band", "_gain"]
