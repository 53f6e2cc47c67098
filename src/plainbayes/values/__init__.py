"""What the cells of a user's columns mean, as plain arrays: numbers, dates and codes of levels."""
