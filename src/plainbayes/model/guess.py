"""Moved."""

from plainbayes.values.guess import EMPTY as EMPTY
from plainbayes.values.guess import IDENTIFIER as IDENTIFIER
from plainbayes.values.guess import NUMBERS as NUMBERS
from plainbayes.values.guess import REASONS as REASONS
from plainbayes.values.guess import ROWS_TO_GUESS_FROM as ROWS_TO_GUESS_FROM
from plainbayes.values.guess import TAGS as TAGS
from plainbayes.values.guess import Guess as Guess
from plainbayes.values.guess import holds_tags as holds_tags
from plainbayes.values.guess import named_as_identifier as named_as_identifier
from plainbayes.values.guess import rows_to_guess_from as rows_to_guess_from
