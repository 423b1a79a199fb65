"""Keys an image, for a scripted reader who starts from no references and codes all of irma in a real browser."""

import argparse
import json
import tempfile
from collections import Counter
from pathlib import Path
from statistics import mean

from rich.progress import track

from benchmarks.station_reader import ScriptedReader, uncoded_irma
from tests.deployments import chromium, signed_in_page

LAST = 200


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--order", default="arrival")
    parser.add_argument("--limit", type=int, help="only the first so many files")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, uncoded_irma(Path(folder), options.limit) as (site, truth):
        api = site.add_users(reader="reader")["reader"]
        with chromium() as browser:
            page = signed_in_page(browser, site.url, "reader")
            page.goto(f"/code/?order={options.order}")
            reader = ScriptedReader(page, truth)
            routes = [reader.code_next()[1] for _ in track(truth, "Coding")]
            page.wait_for_selector("#finished")
        assert {image["id"]: image["code"] for image in api.every("images/")} == truth, "a route saved a wrong code"
        assert not page.problems, page.problems
    used = Counter(route.name for route in routes)
    figures = {
        "images": len(routes),
        "keys_an_image": round(mean(route.cost for route in routes), 2),
        f"over_the_last_{LAST}": round(mean(route.cost for route in routes[-LAST:]), 2),
        "most_keys": max(route.cost for route in routes),
        "routes": {
            name: {"images": count, "keys": round(mean(route.cost for route in routes if route.name == name), 1)}
            for name, count in used.most_common()
        },
    }
    print(json.dumps(figures, indent=2))


if __name__ == "__main__":
    main()
