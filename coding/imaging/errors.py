"""The errors for a file that gives no picture. Their messages never hold a file name, a path or a header value."""


class Unreadable(Exception):
    """The file should hold a picture, but is damaged, unsupported or past a limit."""


class NotAnImage(Exception):
    """The file holds no picture to code."""


class NeedsMoreMemory(BaseException):
    """Raised in a decoder with the usual memory for a large picture, which is then decoded again with more.

    It is no `Exception`, so that nothing takes it for damage in the file.
    """
