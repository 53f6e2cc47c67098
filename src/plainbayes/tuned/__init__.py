"""The families of a tuned model, which count and score. `tuning` chooses their views and weights.

Importing this package registers the families and loads none of `tuning`. docs/tuning.md gives the
method.
"""

from plainbayes.tuned import table_family, text_family  # noqa: F401
