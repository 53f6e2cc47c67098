"""Sizes past which input is refused. Each lies well above real use."""

PIECE_BYTES = 8 << 20  # not a refusal: how much of a file is read at a time

MOST_COLUMNS = 100_000  # with names; an array or a sparse matrix may be wider
MOST_GAPS = 200_000_000  # the cells that a list of dicts, or a file of sparse rows, leaves out
MOST_CLASSES = 20_000
MOST_CONTRIBUTIONS = 1 << 30  # rows × columns × classes, asked for at once
MOST_REASONS = 100  # for a row
MOST_LEVELS = 50_000_000  # the distinct levels or words of a whole model
MOST_NEAR_MATCHED = 200_000  # a column with more levels matches them only to the letter
MOST_CORRECTED_CELLS = 1 << 25  # not a refusal: past so many keys × classes, new ones just count
LONGEST_DOCUMENT = 64 << 20  # in bytes; also the longest row of a text file
MOST_CHARACTERS_CUT = 100_000  # not a refusal: how much of a document gives n-grams of characters
DEEPEST_NESTING = 50  # of JSON's objects and lists
MOST_SHEET_CELLS = 2_000_000  # from A1 to the last cell, in a sheet that is over 98% empty

# Mail past these is read up to them and not refused, since its sender must not stop a filter.
# A message's size is held to LONGEST_DOCUMENT, and its parts' depth to DEEPEST_NESTING.
MOST_MAIL_PARTS = 1000
LONGEST_MAIL_TEXT = 1 << 20  # in bytes: of a header, and of all of a message's text and HTML
LONGEST_MAIL_FIELD = 4000
