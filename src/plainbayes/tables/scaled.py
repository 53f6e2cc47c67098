"""Moved."""

from plainbayes.tuned.text_estimate import damping as damping
from plainbayes.tuned.text_estimate import trust as trust
