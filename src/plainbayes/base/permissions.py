"""Moved."""

from plainbayes.base.storage import is_writable as is_writable
