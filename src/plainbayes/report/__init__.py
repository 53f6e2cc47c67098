"""One HTML file that shows what a model has learned, and how it does on labelled rows.

The model's tables are read into profiles, and `page.Trial` scores labelled rows. `page.page` lays
both out, with shapes from `drawing`. Only `page` needs the extra.
"""

from plainbayes.base.phrases import require_extra


def require_libraries() -> None:
    """Call this before any slow work, and before importing `page`."""
    require_extra("report", "The report", "jinja2")
