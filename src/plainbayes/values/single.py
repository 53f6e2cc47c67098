"""Moved."""

from plainbayes.values.notation import date_value as date_value
from plainbayes.values.notation import is_missing as is_missing
from plainbayes.values.notation import level_text as level_text
from plainbayes.values.notation import number_row as number_row
from plainbayes.values.notation import number_value as number_value
from plainbayes.values.notation import shown as shown
