"""Time dprobe and its peers on the same work, on a CPU. Run nothing else meanwhile.

AUTHORS is a clone of github.com/fajri91/discourse_probing. Every measurement is a process of its own, and
contenders take turns, because a shared machine's speed drifts within minutes.
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks import exact, likelihood, patching, precision, speed, stage_one, stage_two
from benchmarks.measuring import Bench

SECTIONS = {
    "peers": stage_one.peers,
    "runtimes": speed.runtimes,
    "windows": speed.windows,
    "command": speed.command,
    "nsp": stage_one.nsp,
    "growth": stage_one.growth,
    "likelihood": likelihood.likelihood,
    "patching": patching.patching,
    "probes": stage_two.probes,
    "exact": exact.connectives,
    "segmentation": exact.segmentation,
    "stepped": exact.stepped,
    "latency": stage_two.latency,
    "memory": stage_two.memory,
    "error": precision.error,
    "scores": precision.scores,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("authors", type=Path)
    parser.add_argument("--only", action="append", choices=SECTIONS, help="repeatable; default: all")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--cache", type=Path, help="keeps stage two's features from one run to the next")
    parser.add_argument("--peers", type=Path, default=Path(__file__).parents[1] / ".venv-peers")
    args = parser.parse_args()
    # The connective folder within the clone stands for the clone.
    authors = args.authors
    for folder in reversed(args.authors.resolve().parents):
        if (folder / "dissent").is_dir():
            authors = folder
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(authors, Path(scratch), args.cache or Path(scratch, "kept"), args.peers, args.repeats)
        for name in args.only or SECTIONS:
            print(f"\n== {name}: {SECTIONS[name].__doc__}", flush=True)
            SECTIONS[name](bench)


if __name__ == "__main__":
    main()
