"""Why a model answers as it does: its working, contributions, reasons and importance."""
