"""Text that stays text when a CSV file is opened in a spreadsheet."""


def escape_formula(value: str) -> str:
    return f"'{value}" if value.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r", "\n")) else value
