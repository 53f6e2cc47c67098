"""Which rows must share a fold, and the folds themselves. Tuning and `crossval` both use them."""
