"""Moved."""

from plainbayes.files.messages import COLUMNS as COLUMNS
from plainbayes.files.messages import read_mail as read_mail
from plainbayes.files.messages import row_for as row_for
