"""Apply, relabel and undo long code files and list a large ZIP on SQLite, and time the longest transaction.

The images have no pixels.
"""

import argparse
import time
import zipfile
from collections.abc import Callable
from typing import Any

from benchmarks.measuring import enter, new_site

CODES = ("1121-120-942-700", "1123-127-500-000")


def store_images(names: list[str]) -> None:
    from coding.ingest import batches
    from coding.ledger.recording import add_to_tallies
    from coding.models import Image, Source, State, Status

    batch = batches.open_batch("upload", None)
    for start in range(0, len(names), 5000):
        some = names[start : start + 5000]
        images = Image.objects.bulk_create(Image(batch=batch, screened=True) for _ in some)
        Source.objects.bulk_create(
            batches.new_source(name, batch=batch, image=image, status=Status.IMPORTED)
            for name, image in zip(some, images, strict=True)
        )
    add_to_tallies({(False, State.UNCODED, ""): len(names)})


def measure(title: str, start_jobs: Callable[[], object], *, run_jobs: bool = True) -> None:
    from django.db import connection

    from coding.jobs.running import run_next

    began, longest = 0.0, 0.0

    def watch(execute: Any, sql: str, *rest: Any) -> Any:
        nonlocal began, longest
        result = execute(sql, *rest)
        if sql.startswith("BEGIN"):
            began = time.perf_counter()
        elif connection.in_atomic_block:
            longest = max(longest, time.perf_counter() - began)
        return result

    wall, processor = time.perf_counter(), time.process_time()
    with connection.execute_wrapper(watch):
        start_jobs()
        while run_jobs and run_next():
            pass
    wall, processor = time.perf_counter() - wall, time.process_time() - processor
    print(f"{title}: {wall:.1f} s, {processor:.1f} s of processor time, longest transaction {longest:.2f} s")


def main(rows: int, members: int, name: str) -> None:
    with new_site() as site:
        enter(site)
        from django.core.files.uploadedfile import SimpleUploadedFile

        from coding.ingest import batches
        from coding.ingest.label_choices import pick_codes
        from coding.ingest.undoing_codes import start_undoing
        from coding.models import Batch, CodeFile, Tally

        def bring(text: str) -> None:
            (path := site.folder / "codes.csv").write_text(text)
            batch = batches.batch_for_command([], path)
            batches.add_paths(batch, [], path)
            batches.close(batch)

        names = [name.format(number) for number in range(rows)]
        store_images(names)
        for title, code in zip(("Apply", "Replace"), CODES, strict=True):
            lines = (f"{file},{code},{title},{number // 2}\n" for number, file in enumerate(names))
            measure(title, lambda: bring("file,code,finding,patient\n" + "".join(lines)))  # noqa: B023
        measure("Undo", lambda: start_undoing(None, CodeFile.objects.in_use().reverse()[0]))
        print(f"Codes after the undo: {Tally.codes_in_use()}")
        measure("Refuse a file past the line limit", lambda: bring(f"1.png,{CODES[0]}\n" * 2_000_001))
        measure("Apply in words", lambda: bring("file,label\n" + "".join(f"{file},hand\n" for file in names)))
        measure("Change the label's code", lambda: pick_codes(None, Batch.objects.latest("id"), {"hand": CODES[1]}))
        with zipfile.ZipFile(path := site.folder / "large.zip", "w") as archive:
            for number in range(members):
                archive.writestr(name.format(number), b"")
        upload, batch = SimpleUploadedFile("large.zip", path.read_bytes()), batches.open_batch("upload", None)
        measure("List an uploaded ZIP", lambda: batches.add_upload(batch, upload), run_jobs=False)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=500_000)
    parser.add_argument("--members", type=int, default=200_000, help="files in the ZIP")
    parser.add_argument("--name", default="export/{}/IM0001", help="each file's name, with {} for its number")
    main(**vars(parser.parse_args()))
