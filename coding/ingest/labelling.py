"""Suggest codes for files, folders and archives, without storing anything."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

from coding.errors import Refused
from coding.imaging.errors import NotAnImage, Unreadable
from coding.imaging.scan_info import Identity
from coding.ingest.source_bytes import SourceFiles
from coding.models import Source
from coding.search.results import Query, Result, read_unstored, similar_to_unstored


class Labelled(NamedTuple):
    source: Source
    result: Result
    """The `file`, with a search's result or an `error`."""
    identity: Identity = Identity()


def label_files(sources: Iterable[Source], query: Query, threads: int) -> Iterator[Labelled]:
    """An answer for each source, in their order."""

    def label(source: Source) -> Labelled:
        try:
            if source.reason:
                raise Refused(source.reason)
            with SourceFiles() as waiting, waiting.path_of(source) as path:
                prepared = read_unstored(path)
            return Labelled(source, {"file": source.name, **similar_to_unstored(prepared, query)}, prepared.identity)
        except (Refused, Unreadable, NotAnImage) as error:
            return Labelled(source, {"file": source.name, "error": str(error)})

    with ThreadPoolExecutor(threads) as pool:
        ahead: deque[Future[Labelled]] = deque()
        for source in sources:
            ahead.append(pool.submit(label, source))
            if len(ahead) > 2 * threads:
                yield ahead.popleft().result()
        yield from (future.result() for future in ahead)
