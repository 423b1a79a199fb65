"""How far one image's features lie from those of many references."""
