"""Formatting of text for people and for spreadsheets."""
