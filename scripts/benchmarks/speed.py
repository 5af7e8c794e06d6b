"""Extraction against inference runtimes, and against the bare matrix product."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from statistics import median

import numpy as np
import torch
import transformers

from benchmarks.measuring import Bench, Figures, dprobe, lower_precisions, ratio
from benchmarks.product import product_rate
from benchmarks.stage_one import BERT, MODELS, pairs

NEWER_MODELS = ("answerdotai/ModernBERT-base", "EleutherAI/pythia-70m", "HuggingFaceTB/SmolLM2-135M-Instruct")
RUNTIMES = {"fp32": ("onnx_runtime", "openvino"), "bf16": ("openvino",), "int8": ("onnx_runtime",)}
TOLERANCES = {"fp32": 0.002, "bf16": 0.1, "int8": 1.0}
"""A contender whose features have a greater error is doing other work."""
TEXTS_PER_TURN = 330


class _Contender:
    """A function of runtimes.py, in a process of its own."""

    def __init__(self, python: str, function: str, errors: int, **options: str) -> None:
        command = [python, str(Path(__file__).with_name("runtimes.py")), function, json.dumps(options)]
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors, text=True
        )

    def answer(self, texts: Path | None = None) -> Figures:
        """Its figures for some texts. Without any, this waits until it has loaded."""
        assert self.process.stdin
        assert self.process.stdout
        if texts:
            print(texts, file=self.process.stdin, flush=True)
        for line in self.process.stdout:
            if line.startswith("{"):
                return json.loads(line)
        raise ChildProcessError


@contextmanager
def _loaded(
    bench: Bench, model: str, precision: str, peers: Sequence[str]
) -> Iterator[dict[str, _Contender]]:
    with tempfile.TemporaryFile("w+") as errors, ExitStack() as running:
        options = {"errors": errors.fileno(), "model": model, "precision": precision}
        contenders = {"dprobe": _Contender(sys.executable, "dprobe", **options)}
        running.enter_context(contenders["dprobe"].process)
        try:
            for name in peers:
                exports = bench.peers / "exports"
                contenders[name] = _Contender(
                    str(bench.peers / "bin/python"), name, exports=str(exports), **options
                )
                running.enter_context(contenders[name].process)
                contenders[name].answer()  # one at a time, since the first may have to export the model
            contenders["dprobe"].answer()
            yield contenders
        except (ChildProcessError, BrokenPipeError):
            errors.seek(0)
            sys.exit(f"A contender on {model} failed:\n{errors.read()}")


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


def _with_share(model: str, figures: Figures, bounds: Sequence[float]) -> Figures:
    """The faster of the ``bounds`` before and after counts, so that drift lowers a share rather than raise it."""
    tokens_per_second = figures["tokens"] / figures["seconds"]
    share = tokens_per_second * _gflop_per_token(model) / max(bounds)
    return figures | {"tokens/s": tokens_per_second, "product GFLOP/s": max(bounds), "share": share}


def _take_turns(
    model: str, precision: str, contenders: Mapping[str, _Contender], files: Sequence[Path]
) -> dict[str, list[Figures]]:
    """Each contender's figures for each file. Their error is from dprobe's features in fp32, which must come first."""
    turns: dict[str, list[Figures]] = {name: [] for name in contenders}
    for texts in files:
        for name, contender in contenders.items():
            has_bound = name == "dprobe" and precision != "int8"
            before = product_rate(precision) if has_bound else 0
            figures = contender.answer(texts)
            if has_bound:
                figures = _with_share(model, figures, [before, product_rate(precision)])
            features, exact = texts.with_suffix(".npy"), texts.with_name("exact.npy")
            if (name, precision) == ("dprobe", "fp32"):
                features.replace(exact)
            else:
                figures["error"] = _error(np.load(features), np.load(exact))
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
    """every layer's mean for 330 new sentences in each turn, against ONNX Runtime, OpenVINO and the bare product"""
    bench.peer_python()
    (bench.peers / "exports").mkdir(exist_ok=True)
    sentences = _sentences(bench)[: bench.repeats * TEXTS_PER_TURN]
    for model in MODELS:
        files = [_texts_file(bench, sentences[turn :: bench.repeats]) for turn in range(bench.repeats)]
        for precision in ("fp32", *lower_precisions()):
            with _loaded(bench, model, precision, RUNTIMES[precision]) as contenders:
                turns = _take_turns(model, precision, contenders, files)
            totals = {name: sum(turn["seconds"] for turn in repeats) for name, repeats in turns.items()}
            for name in RUNTIMES[precision]:
                ratio(f"times as fast as {name}", totals[name], totals["dprobe"])


def windows(bench: Bench) -> None:
    """one turn of 16 texts that are cut to 500 tokens, as long as a document's windows, against the bare product"""
    sentences = _sentences(bench)
    for model in (*MODELS, *NEWER_MODELS):
        files = [_texts_file(bench, [" ".join(sentences[start : start + 40]) for start in range(0, 640, 40)])]
        for precision in ("fp32", *(lower for lower in lower_precisions() if lower == "bf16")):
            with _loaded(bench, model, precision, ()) as contenders:
                _take_turns(model, precision, contenders, files)


def command(bench: Bench) -> None:
    """the whole command on 2,000 sentences, with starting Python and loading BERT, against the bare product"""
    texts, before = _texts_file(bench, _sentences(bench)[:2000]), product_rate("fp32")
    figures, printed = dprobe(
        "extract", "--json", model=BERT, data=texts, device="cpu", cache=bench.new_folder()
    )
    [done] = json.loads(printed)
    figures |= {"tokens": done["tokens"], "seconds outside encoding": figures["seconds"] - done["seconds"]}
    figures = _with_share(BERT, figures, [before, product_rate("fp32")])
    print(", ".join(f"{name} {value:,.4g}" for name, value in figures.items()), flush=True)
