"""Time and peak memory of `irma export`, for each table format: python -m benchmarks.export [--rows 50000]

The rows are made up: 200 codes in skewed shares, and three images a patient. Tables read no pixels, so there are none.
Each figure is of a whole command, start-up included. A site a tenth the size shows whether memory is flat.
"""

import argparse
import os
import tempfile
import time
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
    most_rows, slowest = parser.parse_args().rows, 0.0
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
