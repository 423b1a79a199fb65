"""Codes, vectors and images as files that other programs read."""
