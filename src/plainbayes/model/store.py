"""Moved."""

from plainbayes.model.file import refuse_to_drop_updates as refuse_to_drop_updates
from plainbayes.model.file import save_new as save_new
