"""How often the top suggestion is right for the rest of irma, after 100 images coded in a real browser."""

import argparse
import json

from rich.progress import track

from benchmarks.station_reader import reading_irma
from testbed.deployments import wait_until


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--order", default="", help="the screen's default unless given")
    parser.add_argument("--first", type=int, default=100)
    parser.add_argument("--limit", type=int, help="only the first so many files")
    options = parser.parse_args()
    with reading_irma(options.order, options.limit) as (reader, api):
        coded = dict(reader.code_next() for _ in track(range(options.first), "Coding"))
        wait_until(lambda: api.get(f"images/{reader.left}/").json()["code"])
        order, truth = reader.page.inner_text("#order"), reader.truth
        references = {image["id"]: image["code"] for image in api.every("images/?state=coded")}
        assert references == {image: truth[image] for image in coded}, "a route saved a wrong code"
        right = [
            api.get(f"images/{image}/similar/").json()["suggestions"][0]["code"] == code
            for image, code in truth.items()
            if image not in coded
        ]
    figures = {
        "order": order,
        "coded": len(coded),
        "different_codes": len(set(references.values())),
        "rest": len(right),
        "top_suggestion_right": round(sum(right) / len(right), 3),
    }
    print(json.dumps(figures, indent=2))


if __name__ == "__main__":
    main()
