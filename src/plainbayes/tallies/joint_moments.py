"""Moved."""

from plainbayes.tallies.moments import BOTH as BOTH
from plainbayes.tallies.moments import PRODUCT as PRODUCT
from plainbayes.tallies.moments import JointMoments as JointMoments
