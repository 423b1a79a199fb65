"""Accuracy and reliability figures, computed from leave-one-out trials."""
