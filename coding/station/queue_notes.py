"""What reviewers have written for readers."""

from coding.ledger.history import note_on, rulings_for

__all__ = ["note_on", "rulings_for"]
