"""Decode image files, and make previews and a stored copy with no patient identity. This does not use Django."""
