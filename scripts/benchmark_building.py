"""Time the building of tasks from a tenth of some raw text, and from all of it.

DATA is test.csv of github.com/tblock/10kGNAD: 1,028 German news articles.
"""

import argparse
import csv
import json
import logging
import tempfile
import time
from pathlib import Path
from statistics import median

import discourse_probe


def seconds_to_build(texts: list[str]) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "documents.jsonl")
        path.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
        start = time.perf_counter()
        discourse_probe.add_data("news", path, lang="de", cache=Path(scratch, "cache"))
        return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    with parser.parse_args().data.open(encoding="utf-8") as file:
        texts = [text for _, text in csv.reader(file, delimiter=";", quotechar="'")]
    logging.getLogger("discourse_probe").setLevel(logging.ERROR)
    seconds_to_build(texts[:50])  # pays for the imports
    sizes, times = [], []
    for some in (texts[::10], texts):
        sizes.append(sum(map(len, some)))
        times.append(median(seconds_to_build(some) for _ in range(3)))
        print(f"{len(some):,} documents, {sizes[-1]:,} characters: {times[-1]:.2f} s")
    print(f"{sizes[1] / sizes[0]:.1f} times the text takes {times[1] / times[0]:.1f} times as long")


if __name__ == "__main__":
    main()
