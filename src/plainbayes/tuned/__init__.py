"""The tuned model: its families, which score, and `tuner`, which chooses their views and weights.

Importing this package registers the families and loads none of the tuner. docs/tuning.md gives the
method.
"""

from plainbayes.families import SAVED_FAMILIES
from plainbayes.tuned.table_family import TunedColumns
from plainbayes.tuned.text_family import TunedCounts, TunedText

SAVED_FAMILIES.update({f.__name__: f for f in (TunedColumns, TunedText, TunedCounts)})
