"""The families that tuning makes: what it chose, and how their counts become evidence."""
