"""The image filters as options of a command."""

from collections.abc import Callable

from coding.filters import IMAGE_FILTERS, filter_names


def add_filter_arguments(add_argument: Callable[..., object]) -> None:
    """Add every filter but the state. `given_filters(options)` reads them back."""
    for name in filter_names(state=False):
        field = IMAGE_FILTERS[name].field
        choices = list(getattr(field, "choices", [])) or None
        add_argument(f"--{name.replace('_', '-')}", choices=choices, help=str(field.help_text or "").replace("%", "%%"))
