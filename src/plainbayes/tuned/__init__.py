"""The tuned model: its families, which score, and `tuner`, which chooses their views and weights.

Importing this package registers the families and loads none of the tuner. docs/tuning.md gives the
method.
"""

from plainbayes.tuned import table_family, text_family  # noqa: F401
