"""Moved."""

from plainbayes.values.notation import case_key as case_key
from plainbayes.values.readers import NOTHING_KNOWN as NOTHING_KNOWN
from plainbayes.values.readers import KnownLevels as KnownLevels
