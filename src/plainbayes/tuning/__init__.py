"""The fitting of a tuned model: which views it has, and their weights. Start at `tuner`."""
