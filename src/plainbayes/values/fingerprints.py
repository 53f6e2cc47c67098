"""Moved."""

from plainbayes.values.labels import class_fingerprints as class_fingerprints
from plainbayes.values.strings import level_fingerprints as level_fingerprints
