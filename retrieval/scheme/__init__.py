"""The IRMA code: its tree, its words and its error score."""

from retrieval.scheme.error import hierarchical_error
from retrieval.scheme.tree import AXES, UNKNOWN, WIDTHS, Entry, InvalidCode, Scheme, official_scheme

__all__ = ["AXES", "UNKNOWN", "WIDTHS", "Entry", "InvalidCode", "Scheme", "hierarchical_error", "official_scheme"]
