"""Moved."""

from plainbayes.tuned.joint_curves import FREEDOM as FREEDOM
from plainbayes.tuned.joint_curves import Bells as Bells
from plainbayes.tuned.joint_curves import pair_products as pair_products
