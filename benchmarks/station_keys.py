"""Keys an image, for a scripted reader who starts from no references and codes all of irma in a real browser."""

import argparse
import json
from collections import Counter
from statistics import mean

from rich.progress import track

from benchmarks.station_reader import reading_irma

LAST = 200


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--order", default="arrival")
    parser.add_argument("--limit", type=int, help="only the first so many files")
    options = parser.parse_args()
    with reading_irma(options.order, options.limit) as (reader, api):
        routes = [reader.code_next()[1] for _ in track(reader.truth, "Coding")]
        reader.page.wait_for_selector("#finished")
        saved = {image["id"]: image["code"] for image in api.every("images/")}
        assert saved == reader.truth, "a route saved a wrong code"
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
