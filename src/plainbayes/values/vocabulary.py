"""Moved."""

from plainbayes.values.strings import FIRST_GROUP as FIRST_GROUP
from plainbayes.values.strings import UNKNOWN as UNKNOWN
from plainbayes.values.strings import Vocabulary as Vocabulary
from plainbayes.values.strings import first_sightings as first_sightings
