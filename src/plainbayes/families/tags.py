"""Moved."""

from plainbayes.families.text import Tags as Tags
