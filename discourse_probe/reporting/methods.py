"""``methods.tex`` and its references: a paragraph of the results' settings, each said of the runs that it holds of."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from importlib import resources
from itertools import combinations

from discourse_probe.config.methods import METHOD_OPTIONS, METHOD_PROFILES
from discourse_probe.evidence import EVIDENCE
from discourse_probe.exhibits.citing import cited, listed, unbroken, without_folders
from discourse_probe.exhibits.labels import by_facets, differing, task_order
from discourse_probe.exhibits.latex import escaped
from discourse_probe.grouping import grouped
from discourse_probe.reporting import contrast_clauses
from discourse_probe.reporting.method_clauses import INPUT_CLAUSES, PROBE_CLAUSES, Clause
from discourse_probe.reporting.pinning import pinned_commit
from discourse_probe.reporting.training.series import long_runs, series_of
from discourse_probe.results.facets import NARROWING
from discourse_probe.statistics.curves import Curve

_TRAINING_DATA = ("data", *NARROWING, "version")
_SCOPES = {"task": "the {} task", "model": "{}", "data": "{}", "probe": "the {}", "protocol": "the {}"}
_COMMENTS = r"""% Needs \usepackage{natbib} and references.bib. Made from the stored results: read it before use.
% The notes in report.html say what else a reader of the scores should know.
"""


def methods_of(curves: Sequence[Curve], on_edits: Sequence[str] = ()) -> str:
    """The paragraph on some curves, which must have just dev's choice of each grid; and then that ``on_edits``."""
    curves = sorted(curves, key=task_order)
    contrasts = [curve for curve in curves if curve.experiment.expectation]
    others = [curve for curve in curves if not curve.experiment.expectation]
    sentences = [_models(curves), *_datasets(others), *contrast_clauses.datasets(contrasts)]
    for evidence in EVIDENCE:
        sentences += evidence.data_sentences(curves)
    for clause in INPUT_CLAUSES:
        sentences += _sentences(curves, clause)
    sentences += _truncation(curves)
    for clause in PROBE_CLAUSES:
        sentences += _sentences(curves, clause)
    sentences += [_statistics(others)] if others else []
    sentences += contrast_clauses.statistics(contrasts)
    sentences += ["", *on_edits] if on_edits else []
    wrapper = textwrap.TextWrapper(110, break_long_words=False, break_on_hyphens=False)
    return _COMMENTS + "".join(f"{wrapper.fill(sentence)}\n" for sentence in sentences)


def _sentences(curves: Sequence[Curve], clause: Clause) -> Iterator[str]:
    """A sentence for each thing that the clause says. One that holds of some curves says of which."""
    for said, holding in grouped(curves, clause).items():
        probe = holding[0].facets["probe"]
        if said and len(holding) == len(curves):
            yield f"{said[0].upper()}{said[1:]}."
        elif said.startswith("the probe is") and _scope(holding, curves) == f"For the {probe}":
            yield said.replace("the probe", f"The {probe}", 1) + "."
        elif said:
            yield f"{_scope(holding, curves)}, {said}."


def _library(name: str, title: str, curves: Sequence[Curve]) -> str:
    """A package with every version that extracted or trained."""
    numbers = []
    for curve in curves:
        for versions in (curve.provenance.extracted_with or {}, curve.provenance.versions):
            numbers += versions.get(name, "").replace(",", " ").split()
    return f"{title} {escaped('/'.join(dict.fromkeys(numbers)))}".strip()


def _truncation(curves: Sequence[Curve]) -> list[str]:
    """How many examples the token limits shorten, where that was recorded."""
    phrases = []
    for task_curves in by_facets((curve for curve in curves if curve.experiment.profile.is_trained), "task"):
        shares = {
            100 * sum((curve.provenance.cut or {}).values()) / curve.experiment.size for curve in task_curves
        }
        if any(shares):
            share = ("up to " if len(shares) > 1 else "") + f"{max(shares):.2g}".replace("1e+02", "100")
            phrases.append(f"{share}\\% of the {escaped(task_curves[0].experiment.task)} examples")
    return [f"These limits shorten {listed(phrases)}."] if phrases else []


def _scope(holding: Sequence[Curve], curves: Sequence[Curve]) -> str:
    """Which of the curves a sentence is about. Tables and figures mark those that have an unusual option."""
    if scope := _scope_of_facets(holding, curves):
        return scope
    for name in METHOD_OPTIONS:
        marked = [curve for curve in curves if curve.facets[name]]
        if not marked:
            continue
        unmarked = [curve for curve in curves if not curve.facets[name]]
        marks = listed(
            f"``{escaped(mark)}''" for mark in dict.fromkeys(curve.facets[name] for curve in marked)
        )
        if marked == list(holding):
            return f"In the results marked {marks}"
        if unmarked == list(holding):
            return f"Except in the results marked {marks}"
        if not any(curve.facets[name] for curve in holding) and (
            scope := _scope_of_facets(holding, unmarked)
        ):
            return f"{scope}, except in the results marked {marks}"
    return "In some runs"


def _scope_of_facets(holding: Sequence[Curve], curves: Sequence[Curve]) -> str | None:
    """The fewest facets that pick out just these curves."""
    for names in (*combinations(_SCOPES, 1), *combinations(_SCOPES, 2)):
        values = {name: dict.fromkeys(curve.facets[name] for curve in holding) for name in names}
        if sum(all(curve.facets[name] in values[name] for name in names) for curve in curves) == len(holding):
            phrases = [_phrases(name, list(values[name])) for name in names]
            return f"For {' with '.join(phrases)}"
    return None


def _phrases(facet: str, values: Sequence[str]) -> str:
    if facet == "task" and len(values) > 1:
        return f"the {escaped(listed(values))} tasks"
    return listed(_phrase(facet, value) for value in values)


def _phrase(facet: str, value: str) -> str:
    for profile in METHOD_PROFILES.values() if facet == "probe" else ():
        if value == profile.label:
            return profile.activity
    return escaped(_SCOPES[facet].format(without_folders(value)))


def _models(curves: Sequence[Curve]) -> str:
    models, checkpoints = [], set()
    for run, series in long_runs(series_of(curves)).items():
        steps = sorted({step for one in series for step in one.steps})
        span = f"{series[0].unit}s {steps[0]:,} to {steps[-1]:,}"
        models.append(f"{len(steps)} checkpoints of {unbroken(without_folders(run))} ({span})")
        checkpoints |= {curve.experiment.model for one in series for curve in one.curves.values()}
    for curve, *_ in by_facets(
        (curve for curve in curves if curve.experiment.model not in checkpoints), "model", "commit"
    ):
        experiment, commit = curve.experiment, pinned_commit(curve.experiment)
        hub_id = (experiment.source or "").partition("@")[0]
        details = [unbroken(hub_id)] if commit and hub_id != experiment.model else []
        details.append(f"{'commit' if commit else 'weights with the digest'} {experiment.commit[:8]}")
        details += ["untrained"] if experiment.is_untrained else []
        models.append(f"{unbroken(without_folders(experiment.model))} ({', '.join(details)})")
    by_layer = " layer by layer" if _has_several_layers(curves) else ""
    dprobe, torch = _library("dprobe", "dprobe", curves), _library("torch", "PyTorch", curves)
    are_trained = {curve.experiment.profile.is_trained for curve in curves}
    verb = " and ".join(
        verb for verb, is_trained in (("probe", True), ("score", False)) if is_trained in are_trained
    )
    source = f", {'after' if True in are_trained else 'on tasks after'} \\citet{{koto2021}}"
    if all(curve.experiment.expectation for curve in curves):
        source = " on minimal pairs"
    return (
        f"We {verb} {listed(models)}{by_layer}{source}, using {dprobe} with {torch} "
        f"\\citep{{paszke2019}} and {_library('transformers', 'Transformers', curves)} \\citep{{wolf2020}}."
    )


def _has_several_layers(curves: Sequence[Curve]) -> bool:
    return any(len(curve.asked_layers) > 1 for curve in curves)


def _datasets(curves: Sequence[Curve]) -> list[str]:
    sentences: list[str] = []
    for task_curves in by_facets(curves, "task"):
        sizes: list[str] = []
        for trained_alike in by_facets(task_curves, *_TRAINING_DATA):
            curve, experiment = trained_alike[0], trained_alike[0].experiment
            tested_at_home = next(
                (other for other in trained_alike if not other.experiment.is_transfer), None
            )
            counts = [f"{len(split):,}" for split in (tested_at_home or curve).experiment.splits.values()]
            unit = "" if sentences or sizes else " training/development/test examples"
            details = ["/".join(counts if tested_at_home else [*counts[:2], "--"]) + unit]
            details += [f"a sample of at most {experiment.limit:,} a split"] if experiment.limit else []
            details += [f"those with {escaped(' and '.join(experiment.where))}"] if experiment.where else []
            namesakes = [other for other in task_curves if other.experiment.data == experiment.data]
            if experiment.labels and differing(namesakes, ["labels"]):
                details.append(f"with the {escaped(experiment.labels)} labels")
            details += ["before it was edited"] if curve.grid[0].superseded and curve.edited else []
            trained_on = curve.provenance.trained_on(experiment)
            sizes.append(f"{' together with '.join(map(cited, trained_on))} ({', '.join(details)})")
        sentences.append(f"The {escaped(task_curves[0].facets['task'])} task is on {listed(sizes)}.")
    return sentences


def _statistics(curves: Sequence[Curve]) -> str:
    over_layers = "over a model's layers, and " if _has_several_layers(curves) else ""
    has_folds = any(curve.experiment.is_nested for curve in curves)
    widened = r", and its standard errors are multiplied by $\sqrt{2}$ for the pooled predictions of folds"
    return (
        r"The 95\% intervals come from a jackknife that leaves out one test document at a time (or one example, where "
        f"there are no documents){widened if has_folds else ''}. They are Student's $t$ intervals, with fewer degrees "
        r"of freedom where documents differ in size, widened to Wilson's where that reaches further. Differences are "
        r"tested with a two-sided paired permutation test over documents, with Holm's correction \citep{holm1979} "
        f"{over_layers}over a task's results against the baselines."
    )


def references_of(text: str) -> str:
    cited = {key for keys in re.findall(r"\\cite[pt]\{([^}]*)\}", text) for key in keys.split(",")}
    entries = resources.files(__package__).joinpath("references.bib").read_text("utf-8").strip().split("\n\n")
    return "\n".join(f"{entry}\n" for entry in entries if entry.partition("{")[2].partition(",")[0] in cited)
