from argparse import ArgumentParser
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

from coding.errors import Refused
from coding.imaging.errors import NotAnImage, Unreadable
from coding.imaging.sandbox import warm_up
from coding.ingest.batches import sources_under
from coding.ingest.source_bytes import SourceFiles
from coding.management.base import IrmaCommand, worker_threads
from coding.models import Source
from coding.search.preparing import prepare_method
from coding.search.results import Query, Result, similar_to_file
from coding.text.wording import confidence_in_percent
from retrieval.methods import DEFAULT


class Command(IrmaCommand):
    help = "Suggest codes for files, folders and ZIP archives. Nothing is stored."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("paths", nargs="+", type=Path, metavar="PATH")
        parser.add_argument("--method", default=DEFAULT)
        parser.add_argument("--json", action="store_true", help="print each result as a line of JSON")

    def handle(self, *, paths: list[Path], method: str, **options: Any) -> None:
        warm_up()
        with self.progress("Preparing the method") as report:
            prepare_method(method, report)
        failed = False
        for result in _results(paths, Query(method)):
            failed = failed or "error" in result
            if options["json"]:
                self.print_json(result)
            else:
                self.stdout.write(f"{result['file']}: {_in_words(result)}")
        if failed:
            raise SystemExit(1)


def _results(paths: list[Path], query: Query) -> Iterator[Result]:
    def answer(source: Source) -> Result:
        try:
            if source.reason:
                raise Refused(source.reason)
            with SourceFiles() as waiting, waiting.path_of(source) as path:
                return {"file": source.name, **similar_to_file(path, query)}
        except (Refused, Unreadable, NotAnImage) as error:
            return {"file": source.name, "error": str(error)}

    with ThreadPoolExecutor(worker_threads()) as pool:
        ahead: deque[Future[Result]] = deque()
        for source in sources_under(paths):
            ahead.append(pool.submit(answer, source))
            if len(ahead) > 2 * worker_threads():
                yield ahead.popleft().result()
        yield from (future.result() for future in ahead)


def _in_words(result: Result) -> str:
    if "error" in result:
        return f"failed: {result['error']}"
    if not result["suggestions"]:
        return "no suggestion, since there are no references yet"
    best = result["suggestions"][0]
    doubt = "; unlike any reference" if result["unfamiliar"] else ""
    return f"{best['code']} {best['title']} ({confidence_in_percent(best['confidence'])}{doubt})"
