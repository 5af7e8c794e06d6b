"""``--mdl``: the online code length of the answers given the features (Voita and Titov 2020)."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from discourse_probe.evidence.interface import Companion
from discourse_probe.experiments.method import Batch, Method, Trial
from discourse_probe.experiments.subject import Subject
from discourse_probe.log import log
from discourse_probe.probing.jobs import Job
from discourse_probe.probing.method import Probing
from discourse_probe.results.folders import ResultFolder
from discourse_probe.results.outcomes import Outcome
from discourse_probe.results.sites import Site
from discourse_probe.statistics.curves import Curve
from discourse_probe.statistics.runs import Runs
from discourse_probe.statistics.table import Estimate, Measure

_BITS = Measure("mdl", "bits", "code_bits", "code, kbit", summary="code_kbit", is_test_score=False, unit=1000)
_COMPRESSION = Measure(
    "mdl", "compression", "compression", "compression", summary="compression", is_test_score=False
)


class CodeLength(Companion):
    name = kind = flag = "mdl"
    measures = (_BITS, _COMPRESSION)
    version = 2
    follows_folds = False
    outdated_note = (
        "The code lengths are from an earlier dprobe, which undertrained the probes of a code's small blocks or "
        "calibrated them less well, so compression may be too low. Run dprobe probe with --mdl again."
    )

    def applies_to(self, subject: Subject) -> bool:
        if not subject.shape.items.has_code_length:
            log.warning(f"--mdl has no effect on {subject.task_on_data}: a number has no code length.")
        return subject.shape.items.has_code_length

    def fitted_seed(self, method: Method, subject: Subject, site: Site, seed: int) -> int:
        """A code that is solved exactly serves all seeds."""
        assert isinstance(method, Probing)
        is_mix = site.layer is None and not subject.pooling.reads_attention
        probe = method.probe.for_shape(subject.shape)
        return seed if is_mix or probe.for_code() is probe else method.seeds[0]

    def adapt(self, job: Job, batch: Batch, trials: Sequence[Trial]) -> Job:
        return replace(job, code=True, probe=job.probe if job.mix else job.probe.for_code())

    def contents(self, subject: Subject, folder: ResultFolder, outcome: Outcome) -> dict[str, Any]:
        return {"code": outcome.code}

    def scores(self, runs: Runs) -> dict[str, Estimate]:
        codes, scores = self._codes(runs), {}
        for key in (_BITS.key, _COMPRESSION.key) if codes else ():
            scores[key] = Estimate.over_seeds({seed: code[key] for seed, code in codes.items()})
        return scores

    def record(self, runs: Runs, scores: Mapping[str, Estimate], seed: int) -> dict[str, Any]:
        return self._codes(runs).get(seed, {})

    def _codes(self, runs: Runs) -> dict[int, dict[str, Any]]:
        """The code of each seed that has one, with its ``compression``."""
        coded, codes = self.runs_beside(runs), {}
        for stored in coded.stored if coded else ():
            code: Any = stored.get("code") or {"bits": math.nan, "uniform_bits": math.nan}
            codes[stored["seed"]] = {**code, "compression": code["uniform_bits"] / code["bits"]}
        return codes

    def clause(self, curve: Curve) -> str:
        if not curve.has(_BITS):
            return ""
        code = r"we measure the online code length \citep{voita2020}, with"
        if curve.experiment.shape and curve.experiment.shape.items.has_links:
            code = code.replace(", with", " of each span's head, without its label, with")
        if curve.experiment.is_nested:
            code = f"on the original splits, {code}"
        if self.was_made_otherwise(curve) or curve.experiment.is_estimator:
            return f"{code} each block's logits rescaled on development data"
        if curve.experiment.probe == "linear":
            code += " $L_2$-penalised logistic regression for each block, and"
        return f"{code} each block's regularisation and logit scale chosen on development data"
