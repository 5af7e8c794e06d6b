"""Extraction against inference runtimes, and against the bare matrix product."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from pathlib import Path
from statistics import median

import numpy as np
import torch
import transformers

from benchmarks.measuring import Bench, Figures, dprobe, lower_precisions, ratio, timed
from benchmarks.product import PEAK_RATES, product_rate
from benchmarks.runtimes import Turn, exported
from benchmarks.runtimes import dprobe as dprobe_turn
from benchmarks.stage_one import BERT, MODELS, pairs
from discourse_probe.log import muted

NEWER_MODELS = ("answerdotai/ModernBERT-base", "EleutherAI/pythia-70m", "HuggingFaceTB/SmolLM2-135M-Instruct")
RUNTIMES = {"fp32": ("onnx_runtime", "openvino"), "bf16": ("openvino",), "int8": ("onnx_runtime",)}
TOLERANCES = {"fp32": 0.002, "bf16": 0.1, "int8": 1.0}
"""A contender whose features have a greater error is doing other work."""
TEXTS_PER_TURN = 420
SCRIPT = str(Path(__file__).with_name("runtimes.py"))


@contextmanager
def _loaded(bench: Bench, model: str, precision: str) -> Iterator[dict[str, Turn]]:
    """dprobe and its peers in this precision, each a function of runtimes.py in a process of its own."""
    options = {"model": model, "precision": precision}
    commands = {"dprobe": [sys.executable, SCRIPT, "dprobe", json.dumps(options)]}
    options["exports"] = str(bench.peers / "exports")
    for name in RUNTIMES[precision]:
        commands[name] = [str(bench.peers / "bin/python"), SCRIPT, name, json.dumps(options)]
    with tempfile.TemporaryFile("w+") as errors, ExitStack() as running:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": errors}
        processes = {}
        for name, words in commands.items():
            processes[name] = running.enter_context(subprocess.Popen(words, text=True, **pipes))
        try:
            for process in processes.values():
                _next_figures(process)  # it has loaded
            yield {name: partial(_turn_of, process) for name, process in processes.items()}
        except (ChildProcessError, BrokenPipeError):
            errors.seek(0)
            sys.exit(f"A contender on {model} failed:\n{errors.read()}")


def _turn_of(process: subprocess.Popen[str], texts: Path) -> tuple[Figures, np.ndarray]:
    print(texts, file=process.stdin, flush=True)
    return _next_figures(process), np.load(texts.with_suffix(".npy"))


def _next_figures(process: subprocess.Popen[str]) -> Figures:
    for line in process.stdout or ():
        if line.startswith("{"):
            return json.loads(line)
    raise ChildProcessError


def _texts_file(bench: Bench, texts: Sequence[str]) -> Path:
    path = Path(bench.new_folder(), "texts.jsonl")
    rows = [{"text": text, "label": "ab"[number % 2]} for number, text in enumerate(texts)]
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path


def _sentences(bench: Bench) -> list[str]:
    return list(dict.fromkeys(" ".join(example.texts) for example in pairs(bench, None)))


@cache
def _gflop_per_token(model: str) -> float:
    """Of the blocks' weight matrices. Attention's own products are not counted."""
    with torch.device("meta"):
        shell = transformers.AutoModel.from_config(transformers.AutoConfig.from_pretrained(model))
    [blocks] = [module for module in shell.modules() if isinstance(module, torch.nn.ModuleList)]
    return 2 * sum(weight.numel() for weight in blocks.parameters() if weight.dim() == 2) / 1e9


def _with_share(model: str, precision: str, figures: Figures, bounds: Sequence[float]) -> Figures:
    """Shares of the faster of the ``bounds`` before and after, and of the peak, which drift can only lower."""
    tokens_per_second = figures["tokens"] / figures["seconds"]
    rate, peak = tokens_per_second * _gflop_per_token(model), PEAK_RATES[precision]
    shares = {"share of the adjacent": rate / max(bounds), "share of the peak": rate / peak}
    return figures | {"tokens/s": tokens_per_second, "peak GFLOP/s": peak, **shares}


def _take_turns(
    model: str, precision: str, contenders: Mapping[str, Turn], files: Sequence[Path]
) -> dict[str, list[Figures]]:
    """Each contender's figures for each file. Their error is from dprobe's features in fp32, which must come first."""
    turns: dict[str, list[Figures]] = {name: [] for name in contenders}
    for texts in files:
        for name, contender in contenders.items():
            has_bound = name == "dprobe" and precision != "int8"
            before = product_rate(precision) if has_bound else 0
            figures, features = contender(texts)
            if has_bound:
                figures = _with_share(model, precision, figures, [before, product_rate(precision)])
            exact = texts.with_name("exact.npy")
            if (name, precision) == ("dprobe", "fp32"):
                np.save(exact, features)
            else:
                figures["error"] = _error(features, np.load(exact))
                if name != "dprobe" and not figures["error"] < TOLERANCES[precision]:
                    sys.exit(
                        f"The {precision} features of {name} for {model} are off by {figures['error']:.2g}."
                    )
            turns[name].append(figures)
    for name, repeats in turns.items():
        shown = ", ".join(f"{key} {median(turn[key] for turn in repeats):,.4g}" for key in repeats[0])
        times = " ".join(f"{turn['seconds']:.2f}" for turn in repeats)
        print(f"{model} {precision} {name}: {shown} (seconds {times})", flush=True)
    return turns


def _error(features: np.ndarray, exact: np.ndarray) -> float:
    """The median layer's distance from the ``exact`` features, over their distance from their own mean."""
    distances = np.linalg.norm(features - exact, axis=(0, 2))
    return float(np.median((distances / np.linalg.norm(exact - exact.mean(axis=0), axis=(0, 2)))[1:]))


def runtimes(bench: Bench) -> None:
    """every layer's mean for 420 new sentences in each turn, against ONNX Runtime, OpenVINO and the bare product"""
    python = bench.peer_python()
    sentences = _sentences(bench)[: bench.repeats * TEXTS_PER_TURN]
    for model in MODELS:
        if not Path(exported(model, "int8", bench.peers / "exports")).exists():
            options = json.dumps({"model": model, "exports": str(bench.peers / "exports")})
            timed([python, SCRIPT, "export", options])
        files = [_texts_file(bench, sentences[turn :: bench.repeats]) for turn in range(bench.repeats)]
        for precision in ("fp32", *lower_precisions()):
            with _loaded(bench, model, precision) as contenders:
                turns = _take_turns(model, precision, contenders, files)
            totals = {name: sum(turn["seconds"] for turn in repeats) for name, repeats in turns.items()}
            for name in RUNTIMES[precision]:
                ratio(f"times as fast as {name}", totals[name], totals["dprobe"])


def windows(bench: Bench) -> None:
    """one turn of 12 texts that are cut to 500 tokens, as long as a document's windows, against the bare product"""
    sentences = _sentences(bench)
    for model in (*MODELS, *NEWER_MODELS):
        files = [_texts_file(bench, [" ".join(sentences[start : start + 40]) for start in range(0, 480, 40)])]
        for precision in ("fp32", *(lower for lower in lower_precisions() if lower == "bf16")):
            with muted():
                _take_turns(model, precision, {"dprobe": dprobe_turn(model, precision)}, files)


def command(bench: Bench) -> None:
    """the whole command on 2,000 sentences, with starting Python and loading BERT, against the bare product"""
    texts, before = _texts_file(bench, _sentences(bench)[:2000]), product_rate("fp32")
    figures, printed = dprobe(
        "extract", "--json", model=BERT, data=texts, device="cpu", cache=bench.new_folder()
    )
    [done] = json.loads(printed)
    figures |= {"tokens": done["tokens"], "seconds outside encoding": figures["seconds"] - done["seconds"]}
    figures = _with_share(BERT, "fp32", figures, [before, product_rate("fp32")])
    del figures["share of the adjacent"]  # two moments say too little of so long a time
    print(", ".join(f"{name} {value:,.4g}" for name, value in figures.items()), flush=True)
