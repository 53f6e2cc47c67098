"""The shapes of evidence. Each has one formula, for arrays and for SQL, and may have a kernel."""
