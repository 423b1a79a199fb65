"""Time and peak memory of `irma export`, for each table format: python -m benchmarks.export [--rows 50000]

The rows are made up: 200 codes in skewed shares, and three images a patient. Tables read no pixels, so there are none.
Each figure is of a whole command, start-up included. A site a tenth the size shows whether memory is flat.
With --xlsxwriter, it compares the CPU time of our workbook writer with XlsxWriter's instead.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from testbed.deployments import Deployment

EXTENSIONS = ("csv", "jsonl", "xlsx", "txt")
MOST_SECONDS, AT_ROWS = 5, 50_000


def fill(rows: int) -> None:
    """Runs inside the site."""
    import random
    from collections import Counter

    from coding.ledger.recording import add_to_tallies
    from coding.models import Batch, Image, State
    from coding.operations.startup import open_site
    from retrieval.scheme import official_scheme

    open_site()
    draw, batch = random.Random(0), Batch.objects.create(origin=Batch.Origin.COMMAND)
    places = [path for axis, path in official_scheme().entries if axis == "anatomy"][:200]
    codes = draw.choices([f"1121-120-{p:0<3}-700" for p in places], [1 / n for n in range(1, 201)], k=rows)
    for start in range(0, rows, 5000):
        Image.objects.bulk_create(
            Image(
                batch=batch,
                state=State.CODED,
                code=code,
                change=1,
                modality="CR",
                patient=draw.randrange(rows // 3 + 1),
                pixel_digest=draw.randbytes(32).hex(),
            )
            for code in codes[start : start + 5000]
        )
    add_to_tallies(Counter((False, State.CODED.value, code) for code in codes))


def compare_workbook_writers() -> None:
    """Runs inside the site. Each figure is the least CPU time of three whole exports, reading the rows included."""
    import xlsxwriter

    from coding.exports.export import Export, ExportRequest
    from coding.exports.splits import assign_splits
    from coding.exports.tables import columns_of, table_chunks
    from coding.storage.scratch import scratch_file, scratch_folder

    def with_xlsxwriter(export: Export, path: Path) -> None:
        with xlsxwriter.Workbook(path, {"constant_memory": True, "tmpdir": scratch_folder()}) as workbook:
            sheet = workbook.add_worksheet("Codes")
            sheet.write_row(0, 0, columns_of(export))
            for row, cells in enumerate((cells for table in table_chunks(export) for cells in table), 1):
                sheet.write_number(row, 0, cells[0])  # The typed methods are its fastest, and never make a formula.
                for column, text in enumerate(cells[1:], 1):
                    if text:
                        sheet.write_string(row, column, text)

    def cpu_seconds(write: Callable[[Export, Path], None]) -> float:
        with scratch_file() as path:
            started = time.process_time()
            write(Export(ExportRequest("xlsx"), None), path)
            return time.process_time() - started

    assign_splits()
    rounds = [(cpu_seconds(Export.write), cpu_seconds(with_xlsxwriter)) for _ in range(3)]
    ours, theirs = map(min, zip(*rounds, strict=True))
    print(f"CPU seconds: ours {ours:.2f}, XlsxWriter {theirs:.2f}, which is {theirs / ours:.1f} times as long")


def measured(site: Deployment, *arguments: object) -> tuple[float, float]:
    """Seconds and MiB."""
    started = time.perf_counter()
    process = site.start(*arguments)
    _, status, usage = os.wait4(process.pid, 0)
    seconds, process.returncode = time.perf_counter() - started, status
    assert status == 0, site.log.read_text()
    return seconds, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=AT_ROWS)
    parser.add_argument("--xlsxwriter", action="store_true")
    options = parser.parse_args()
    most_rows, slowest = options.rows, 0.0
    if options.xlsxwriter:
        with tempfile.TemporaryDirectory() as folder:
            code = f"from benchmarks import export; export.fill({most_rows}); export.compare_workbook_writers()"
            print(Deployment(Path(folder)).python(code))
        return
    print("| Rows | Export | Seconds | Peak MiB |\n|---:|---|---:|---:|")
    for rows in (most_rows // 10, most_rows):
        with tempfile.TemporaryDirectory() as folder:
            site = Deployment(Path(folder))
            site.python(f"from benchmarks.export import fill; fill({rows})")
            runs = [("first .csv, which also gives every image its split", "csv"), *((f".{e}", e) for e in EXTENSIONS)]
            for title, extension in runs:
                seconds, memory = measured(site, "export", site.folder / f"codes.{extension}")
                slowest = max(slowest, seconds)
                print(f"| {rows:,} | {title} | {seconds:.2f} | {memory:.0f} |", flush=True)
            assert len((site.folder / "codes.txt").read_bytes().splitlines()) == rows
    if most_rows == AT_ROWS and slowest >= MOST_SECONDS:
        raise SystemExit(f"An export took {slowest:.1f} seconds, and must take under {MOST_SECONDS}.")


if __name__ == "__main__":
    main()
