"""A contender that stays loaded and takes turns with others: runtimes.py FUNCTION JSON.

Each line of its input names a file of texts. It then saves their features beside that file, as
``[texts, layers, width]``, and prints a line of figures. No time includes loading a model.
"""

import importlib.util
import json
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
if importlib.util.find_spec("openvino_telemetry"):
    sys.exit("Uninstall openvino-telemetry, through which OpenVINO would report its use.")

Figures = dict[str, float]
Turn = Callable[[Path], tuple[Figures, np.ndarray]]
Batch = dict[str, np.ndarray]
CORES = torch.get_num_threads()
BATCH_TOKENS = 512
"""The peers run a batch of this size on each core."""


def dprobe(model: str, precision: str) -> Turn:
    """Its time has reading, tokenising and writing the features to disk."""
    import discourse_probe
    from discourse_probe.parallel.allocator import reuse_memory

    reuse_memory()  # as the command does

    def turn(texts: Path) -> tuple[Figures, np.ndarray]:
        with tempfile.TemporaryDirectory(dir=texts.parent) as cache:
            discourse_probe.add_data("texts", test=texts, cache=cache)
            where: dict[str, Any] = {
                "data": "texts",
                "pooling": "mean",
                "precision": precision,
                "cache": cache,
            }
            [done] = discourse_probe.extract(model, device="cpu", max_tokens=500, **where)
            layers = [
                discourse_probe.load_features(model, "text", split="test", layer=layer, **where)
                for layer in done.layers
            ]
        return {"seconds": done.seconds, "tokens": done.tokens}, np.stack(layers, axis=1)

    return turn


def onnx_runtime(model: str, precision: str, exports: str) -> Turn:
    """With all of its optimisations. It has no bfloat16 products for these processors."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(exported(model, precision, exports), options)
    pool = ThreadPoolExecutor(CORES)
    return _peer(model, lambda batches: list(pool.map(lambda batch: session.run(None, batch)[0], batches)))


def openvino(model: str, precision: str, exports: str) -> Turn:
    """Left to itself, it would run a float32 graph in bfloat16 wherever it can."""
    import openvino as ov

    settings = {"INFERENCE_PRECISION_HINT": "bf16" if precision == "bf16" else "f32", "NUM_STREAMS": CORES}
    compiled = ov.compile_model(exported(model, precision, exports), "CPU", settings)
    used = set()
    for operation in compiled.get_runtime_model().get_ops():
        if operation.get_rt_info()["layerType"].astype(str) == "FullyConnected":
            used.add(operation.get_rt_info()["runtimePrecision"].astype(str))
    if not used or not used <= {"fp32": {"f32"}, "bf16": {"bf16"}, "int8": {"u8", "i8"}}[precision]:
        sys.exit(f"OpenVINO runs the linear maps of {model} in {used}, and not in {precision}.")
    queue = ov.AsyncInferQueue(compiled, CORES)

    def run(batches: list[Batch]) -> list[np.ndarray]:
        outputs = {}
        queue.set_callback(
            lambda done, number: outputs.update({number: done.get_output_tensor().data.copy()})
        )
        for number, batch in enumerate(batches):
            queue.start_async(batch, number)
        queue.wait_all()
        return [outputs[number] for number in range(len(batches))]

    return _peer(model, run)


def _peer(model: str, run: Callable[[list[Batch]], list[np.ndarray]]) -> Turn:
    """A peer's time has tokenising, and no writing."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    # A first run is left untimed, as dprobe's trial is.
    run(list(_batches(tokenizer(["a word " * 16] * 32, return_special_tokens_mask=True), np.arange(32))))

    def turn(texts: Path) -> tuple[Figures, np.ndarray]:
        lines = [json.loads(line)["text"] for line in texts.read_text(encoding="utf-8").splitlines()]
        start = time.perf_counter()
        encoded = tokenizer(lines, return_special_tokens_mask=True)
        order = np.argsort([-len(ids) for ids in encoded["input_ids"]])
        means = np.concatenate(run(list(_batches(encoded, order))))
        return {"seconds": time.perf_counter() - start}, means[np.argsort(order)]

    return turn


def _batches(encoded: Any, longest_first: np.ndarray) -> Iterator[Batch]:
    while len(longest_first):
        length = len(encoded["input_ids"][longest_first[0]])
        texts, longest_first = np.split(longest_first, [max(1, BATCH_TOKENS // length)])
        ids, mask = np.zeros((2, len(texts), length), dtype=np.int64)
        weights = np.zeros(ids.shape, dtype=np.float32)
        for row, text in enumerate(texts):
            is_word = 1 - np.array(encoded["special_tokens_mask"][text])
            ids[row, : len(is_word)], mask[row, : len(is_word)] = encoded["input_ids"][text], 1
            weights[row, : len(is_word)] = is_word / is_word.sum()
        yield {"ids": ids, "mask": mask, "weights": weights}


class _LayerMeans(torch.nn.Module):
    def __init__(self, model: str) -> None:
        super().__init__()
        self.body = transformers.AutoModel.from_pretrained(model, use_cache=False)

    def forward(self, ids: torch.Tensor, mask: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
        states = self.body(ids, attention_mask=mask, output_hidden_states=True).hidden_states
        return torch.cat([weights[:, None] @ state for state in states], dim=1)


def exported(model: str, precision: str, exports: str | Path) -> str:
    """The path of a model's ONNX graph."""
    return str(Path(exports, model.replace("/", "--") + ("-int8.onnx" if precision == "int8" else ".onnx")))


def export(model: str, exports: str) -> None:
    """Write a model's graph, and the one that ONNX Runtime's dynamic quantisation makes of it."""
    import onnx
    from onnxruntime.quantization import quantize_dynamic

    Path(exports).mkdir(exist_ok=True)
    ids, mask = torch.ones((2, 2, 9), dtype=torch.int64)
    mask[1, -1] = 0
    axes = {0: torch.export.Dim("texts"), 1: torch.export.Dim("tokens", max=512)}
    inputs, plain = (ids.clone(), mask.clone(), mask / 9), exported(model, "fp32", exports)
    torch.onnx.export(_LayerMeans(model).eval(), inputs, plain, dynamic_shapes=(axes,) * 3, verbose=False)
    graph = onnx.load(plain)
    del graph.graph.value_info[:]  # the quantiser transposes some weights, and leaves their stated shapes
    quantize_dynamic(graph, exported(model, "int8", exports), ["MatMul"], per_channel=True)


if __name__ == "__main__":
    take_turn = globals()[sys.argv[1]](**json.loads(sys.argv[2]))
    print("{}", flush=True)
    for request in sys.stdin if take_turn else ():
        figures, features = take_turn(Path(request.strip()))
        np.save(Path(request.strip()).with_suffix(".npy"), features)
        print(json.dumps(figures), flush=True)
