"""Automatic coding: readers teach, a blind random sample checks, and the rest get automatic codes."""
