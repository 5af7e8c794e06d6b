"""Running contenders in turn, and printing their medians."""

import json
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

import psutil

from discourse_probe.data.fetching.corpora import get_corpus
from discourse_probe.data.fetching.downloads import download
from discourse_probe.models.onednn import has_bfloat16_instructions

Figures = dict[str, float]
PEERS = (
    "minicons==0.3.39",
    "neurox==1.0.9",
    "wonderwords==3.0.1",
    "onnxruntime==1.32.0",
    "flatbuffers==26.12.11",
    "onnx==1.24.0",
    "onnxscript==0.7.2",
    "onnx-ir==1.2.0",
    "ml_dtypes==0.7.0",
    "openvino==2026.5.1",  # without its dependency openvino-telemetry, so it reports nothing
)


@dataclass(frozen=True)
class Bench:
    authors: Path
    scratch: Path
    cache: Path
    peers: Path
    repeats: int

    @property
    def connective(self) -> dict[str, str]:
        return {"data": str(self.authors / "dissent/data/data_en"), "task": "connective", "protocol": "paper"}

    def corpus_file(self, corpus: str, name: str) -> Path:
        """One pinned file of a corpus, from its repository or from ``DPROBE_MIRROR``."""
        [file] = [file for file in get_corpus(corpus).files if file.address.endswith(f"/{name}")]
        if failures := download([file], self.cache / "downloads", corpus):
            sys.exit(f"Cannot get {file.address}: {failures[file]}")
        return self.cache / "downloads" / file.address

    def new_folder(self) -> str:
        return tempfile.mkdtemp(dir=self.scratch)

    def peer_python(self, peers: Sequence[str] = PEERS, subfolder: str = "") -> str:
        """An environment with the peers, which sees this one's torch and transformers so that only they differ."""
        folder = self.peers / subfolder
        python = str(folder / "bin/python")
        link = Path(sysconfig.get_path("purelib", vars={"base": str(folder)}), "dprobe.pth")
        if not link.exists():
            subprocess.run([sys.executable, "-m", "venv", folder], check=True)
            link.write_text(sysconfig.get_path("purelib"))
        subprocess.run([python, "-m", "pip", "install", "--quiet", "--no-deps", *peers], check=True)
        return python

    def in_turn(self, contenders: Mapping[str, Callable[[], Figures]]) -> dict[str, Figures]:
        """Prints and returns the median of each figure."""
        measured: dict[str, list[Figures]] = {name: [] for name in contenders}
        for _ in range(self.repeats):
            for name, run in contenders.items():
                measured[name].append(run())
        medians: dict[str, Figures] = {name: {} for name in contenders}
        for name, repeats in measured.items():
            for figure in repeats[0]:
                medians[name][figure] = median(figures[figure] for figures in repeats)
            times = [figures["seconds"] for figures in repeats]
            shown = ", ".join(f"{figure} {value:,.5g}" for figure, value in medians[name].items())
            print(f"{name:28} {shown} (seconds from {min(times):.3g} to {max(times):.3g})", flush=True)
        return medians


def lower_precisions() -> list[str]:
    return ["bf16", "int8"] if has_bfloat16_instructions() else ["int8"]


def timed(command: list[str]) -> tuple[Figures, str]:
    """A command's wall time and the peak memory of all its processes together, and what it printed."""
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
        start, peak = time.perf_counter(), 0
        process = subprocess.Popen(command, stdout=out, stderr=errors)
        family, listed = [psutil.Process(process.pid)], start
        while process.poll() is None:
            with suppress(psutil.Error):
                if time.perf_counter() - listed > 0.5:
                    family, listed = [family[0], *family[0].children(recursive=True)], time.perf_counter()
                peak = max(peak, sum(member.memory_info().rss for member in family))
            time.sleep(0.02)
        seconds = time.perf_counter() - start
        out.seek(0)
        errors.seek(0)
        if process.returncode:
            sys.exit(f"{' '.join(command)} failed:\n{errors.read()}")
        return {"seconds": seconds, "peak MB": peak / 1e6}, out.read()


def dprobe(*words: str, **options: Any) -> tuple[Figures, str]:
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    return timed([sys.executable, "-m", "discourse_probe", *words, *flags])


def contender(
    name: str, python: str = sys.executable, script: str = "contenders.py", **options: Any
) -> Figures:
    """A function of a script in this folder, which reports its own time."""
    figures, printed = timed([python, str(Path(__file__).with_name(script)), name, json.dumps(options)])
    return figures | json.loads(printed.splitlines()[-1])


def ratio(label: str, more: float, less: float) -> None:
    print(f"  {label}: {more / less:.2f}", flush=True)
