"""Arrays and codes in, rankings out. Imports neither Django nor `coding`."""
