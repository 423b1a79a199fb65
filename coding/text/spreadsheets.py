"""Text that stays text when a CSV file is opened in a spreadsheet."""


def as_text(value: str) -> str:
    return f"'{value}" if value.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r", "\n")) else value
