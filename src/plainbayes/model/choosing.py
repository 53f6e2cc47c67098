"""Moved."""

from plainbayes.model.schema import extended as extended
from plainbayes.model.schema import extended_for_row as extended_for_row
from plainbayes.model.schema import first_row as first_row
from plainbayes.model.schema import first_rows as first_rows
from plainbayes.model.schema import guessed as guessed
from plainbayes.model.schema import merged as merged
from plainbayes.model.schema import unsettled as unsettled
