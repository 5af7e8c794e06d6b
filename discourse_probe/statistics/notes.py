"""What must be said beside a score. It is worked out from what is stored, so that old results have it too."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from discourse_probe.config.values import format_layers, format_max_tokens, layers_in_words
from discourse_probe.data.checks import overlaps, stand_in_labels
from discourse_probe.log import counted, muted
from discourse_probe.results.experiment import Experiment
from discourse_probe.results.folders import ResultFolder
from discourse_probe.results.grids import Grid
from discourse_probe.statistics.baselines import Baselines
from discourse_probe.statistics.differences import Difference
from discourse_probe.statistics.jackknife import FEWEST_GROUPS
from discourse_probe.statistics.permutation import documents_needed
from discourse_probe.statistics.runs import Runs, stored_runs
from discourse_probe.statistics.samples import FEWEST_OF_A_LABEL, Sample, estimate
from discourse_probe.statistics.selection import single_layers
from discourse_probe.tasks import SPLITS

_NOTABLE_SHARE_CUT = 0.01
_LOPSIDED_SHARE = 0.75
_NEAR_COPIES = "in another order, letter case or spacing."
_WIDEST_DEV_INTERVAL = 0.1
"""About that of an accuracy on 400 examples."""


def notes_of(folder: ResultFolder) -> list[str]:
    """The notes that hold for every score of an experiment."""
    experiment = folder.experiment
    notes = list(dict.fromkeys([*experiment.notes, *folder.provenance.caveats]))
    if folder.superseded:
        notes.append(f"It is superseded: {' and '.join(folder.superseded)} have been replaced since.")
    if experiment.prompt:
        signed = experiment.subject.get("chat") or experiment.subject["template"]
        notes.append(f"The template #{signed} is {experiment.prompt!r}.")
    if not experiment.shape:
        return [
            *notes,
            "This dprobe does not know that kind of task, and shows only the stored scores. Upgrade it.",
        ]
    if experiment.framing.in_context:  # the same words in other surroundings are another example
        notes = [note for note in notes if not note.endswith(_NEAR_COPIES)]
    elif experiment.fold_of:
        notes += _repeats_across_folds(experiment, experiment.fold_of["test"])
    elif not experiment.is_transfer:  # which has its own note
        notes += overlaps(
            {split: [outline["id"] for outline in experiment.splits[split]] for split in SPLITS}
        )
    notes += _row_split_notes(folder) + _cut_notes(folder)
    notes += stand_in_labels(label for split in SPLITS for label in experiment.label_counts(split))
    return notes


def few_document_notes(test: Sample, comparisons: int) -> list[str]:
    """What the test split is too small for. ``comparisons`` is the number of tests between layers."""
    experiment, sample = test.folder.experiment, test.jackknife
    for_one, for_all = documents_needed(sample), documents_needed(sample, comparisons)
    needs = [f"an interval takes {FEWEST_GROUPS}"] if sample.groups < FEWEST_GROUPS else []
    if for_one:
        needs.append(f"a single test takes {for_one}")
    if for_all and comparisons:
        needs.append(f"telling {comparisons + 1} layers apart takes {for_all}")
    if not needs:
        return []
    split = "The test split" if experiment.is_nested else f"The test split of {experiment.tested_on}"
    documents = counted(sample.groups, "document" if test.outlines[0]["doc"] else "independent example")
    return [f"{split} has {documents}, which is too little data to test: {'; '.join(needs)}."]


def _row_split_notes(folder: ResultFolder) -> list[str]:
    experiment = folder.experiment
    if experiment.is_nested:
        is_by_row = not all(outline["doc"] for outline in experiment.outlines("test"))
    else:
        is_by_row = not experiment.is_transfer and any(
            source.split_by_row for source in folder.provenance.datasets
        )
    if not is_by_row:
        return []
    return [
        f"The rows of {experiment.data} name no document, so they were split one by one. If several come from one "
        f"text, speaker or item, the score may be too high: name that column with --column doc=COLUMN."
    ]


def _cut_notes(folder: ResultFolder) -> list[str]:
    experiment, cut = folder.experiment, sum((folder.provenance.cut or {}).values())
    total = sum(map(len, experiment.splits.values()))
    if cut < _NOTABLE_SHARE_CUT * total:
        return []
    how_many = f"All {total:,}" if cut == total else f"{cut:,} of the {total:,}"
    return [
        f"{how_many} examples were cut to the token limits (--max-tokens {format_max_tokens(experiment.max_tokens)}, "
        f"or the model's own), so {experiment.model} read only part of them."
    ]


def _repeats_across_folds(experiment: Experiment, folds: Sequence[int]) -> list[str]:
    outlines = experiment.outlines("test")
    folds_by_text: dict[str, set[int]] = {}
    for outline, fold in zip(outlines, folds, strict=True):
        folds_by_text.setdefault(outline["id"], set()).add(fold)
    repeated = sum(len(folds_by_text[outline["id"]]) > 1 for outline in outlines)
    if not repeated:
        return []
    effect = "the test score may reward memorising them"
    if experiment.folds_digest:
        effect = "no fold is trained on copies of its own, unless they are spans of other texts"
    return [f"{repeated:,} of the {counted(len(outlines), 'example')} also in another test fold: {effect}."]


def lopsided_fold_notes(experiment: Experiment) -> list[str]:
    if not experiment.folds:
        return []
    outlines = experiment.outlines("dev")
    largest = max(Counter(outline["doc"] for outline in outlines if outline["doc"]).values(), default=0)
    if largest <= _LOPSIDED_SHARE * len(outlines):
        return []
    return [
        f"One document has {largest / len(outlines):.0%} of the examples that the folds divide. Its fold is predicted "
        f"from the few others, so the dev scores are too low, and their choices are unreliable."
    ]


def choice_notes(best: Runs, layers: Mapping[int, Runs]) -> list[str]:
    """How far dev's choice of the ``best`` among some layers can be trusted."""
    experiment = best.folder.experiment
    if experiment.is_nested:
        chosen = [runs.site.layer for runs in best.by_fold()]
        if len(set(chosen)) == 1:
            return []
        ends = estimate(best).interval
        interval = f" [{ends[0]:.3f}, {ends[1]:.3f}]" if ends else ""
        return [
            f"The test folds chose the layers {', '.join(map(str, chosen))}, which together score "
            f"{best.score('test'):.3f}{interval} on test. Quote that for the best layer: the one that is marked "
            f"is only the one most chosen."
        ]
    dev_interval = estimate(best, "dev").interval
    if not dev_interval or dev_interval[1] - dev_interval[0] <= _WIDEST_DEV_INTERVAL:
        return []
    rivals = [
        layer
        for layer, runs in layers.items()
        if not runs.is_baseline and runs.score("dev") >= dev_interval[0]
    ]
    if len(rivals) < 2:
        return []
    if experiment.folds:
        return [f"Even the folds have too few examples to choose among layers {format_layers(rivals)}."]
    advice = "--folds 5 chooses on train and dev together."
    return [f"Dev is too small to choose among layers {format_layers(rivals)}. {advice}"]


def rare_label_notes(test: Sample) -> list[str]:
    if not test.rare_labels:
        return []
    return [
        f"Macro F1 has no interval on test: some labels have fewer than {FEWEST_OF_A_LABEL} examples there, or are "
        f"in fewer than {FEWEST_GROUPS} documents."
    ]


def baseline_notes(gain: Difference, has_choice: bool) -> list[str]:
    """``gain`` is the best layer's over the strongest baseline. ``has_choice`` is whether others were probed."""
    note = f"The {'best layer' if has_choice else 'probe'} does not beat the strongest baseline on test"
    if gain.mean < 1e-9:
        return [f"{note}."]
    return [f"{note} by more than noise."] if gain.is_tie else []


def missing_baseline_notes(baselines: Baselines) -> list[str]:
    if "surface" in baselines.scores:
        return []
    return ["The surface baseline, often the strongest, is not stored. Run its dprobe probe again to add it."]


def penalty_edge_notes(asked: Sequence[Runs]) -> list[str]:
    notes = []
    for edge, beyond in (("lowest", "lower"), ("highest", "higher")):
        at_edge = []
        for runs in asked:
            # No other penalty can improve on a perfect dev score.
            if runs.stored[0].get("penalty_edge") == edge and runs.score("dev") < 1:
                at_edge += [] if runs.site.layer is None else [runs.site.layer]
        if at_edge:
            notes.append(
                f"Dev chose the {edge} penalty that was tried for {layers_in_words(at_edge)}, so a {beyond} "
                f"--penalty may score better."
            )
    return notes


def gap_notes(layers: Mapping[int, Runs]) -> list[str]:
    """The notes on layers that failed, or have fewer seeds than the others."""
    most = max((len(runs.seeds) for runs in layers.values()), default=0)
    failed = [layer for layer, runs in layers.items() if runs.failed]
    fewer = [layer for layer, runs in layers.items() if len(runs.seeds) < most]
    notes = []
    if failed:
        notes.append(f"There is no score where a probe failed: {layers_in_words(failed)}.")
    if fewer:
        notes.append(f"Fewer than {most} seeds are stored for {layers_in_words(fewer)}.")
    return notes


def uneven_grid_notes(grid: Grid, layers: Collection[int]) -> list[str]:
    """The note on layers that only some of a grid's settings had. More tries raise a layer's best dev score."""
    if len(grid) < 2:
        return []
    with muted():
        stored = [single_layers(stored_runs(folder)) for folder in grid]
    fewer = [layer for layer in layers if any(tried and layer not in tried for tried in stored)]
    if not fewer:
        return []
    return [
        f"The grid is uneven: layer {format_layers(fewer)} had only some of its settings, which favours the "
        f"layers that had more."
    ]
