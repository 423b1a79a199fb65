"""The options that `evaluate` and `compare` share."""

from argparse import ArgumentParser, ArgumentTypeError

from coding.evaluation.leave_one_out import SAMPLE
from coding.search.live_index import LABELS


def add_evaluation_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--label", choices=list(LABELS), default="code")
    parser.add_argument("--min-per-code", type=_count, default=1, metavar="N", help="leave out codes with fewer images")
    parser.add_argument("--sample", type=_count, default=SAMPLE, metavar="N", help="evaluate at most N images")
    parser.add_argument("--json", action="store_true")


def _count(text: str) -> int:
    if not text.isdecimal():
        raise ArgumentTypeError("takes a whole number")
    return int(text)
