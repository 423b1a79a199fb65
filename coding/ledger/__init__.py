"""Decisions about images: making them, recording them, undoing them and reading their history."""
