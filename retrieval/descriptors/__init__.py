"""Descriptors turn a picture into the features that a method compares. Each has its own module."""
