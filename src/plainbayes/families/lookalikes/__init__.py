"""The families behind `plainbayes.sklearn`: ours, with scikit-learn's options and conventions.

They import nothing from scikit-learn, so a saved look-alike predicts without it.
"""

from plainbayes.families.lookalikes import categorical, counts, gaussian  # noqa: F401
