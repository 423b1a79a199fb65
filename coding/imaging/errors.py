"""Why a file gave no picture. A reason never holds a file name, a path or a header value."""


class Unreadable(Exception):
    """The file should hold a picture, but is damaged, unsupported or past a limit."""


class NotAnImage(Exception):
    """The file holds no picture to code."""
