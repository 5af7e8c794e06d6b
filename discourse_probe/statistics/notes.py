"""What must be said beside a score. It is worked out from what is stored, so that old results have it too."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence

from discourse_probe.config.declaring import flag
from discourse_probe.config.methods import LIKELIHOOD
from discourse_probe.config.values import format_layers, format_max_tokens, layers_in_words
from discourse_probe.data.checks import overlaps, stand_in_labels
from discourse_probe.grouping import grouped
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
_UNKNOWN_SHAPE = "This dprobe does not know that kind of task, and shows only the stored scores. Upgrade it."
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
    for name, value in experiment.unusual_options.items():
        notes += filter(None, [experiment.profile.options[name].caveat(value)])
    if not experiment.shape:
        return [*notes, _UNKNOWN_SHAPE]
    if experiment.framing.in_context:  # the same words in other surroundings are another example
        notes = [note for note in notes if not note.endswith(_NEAR_COPIES)]
    elif experiment.fold_of:
        notes += _repeats_across_folds(experiment, experiment.fold_of["test"])
    elif experiment.profile.is_trained and not experiment.is_transfer:  # which has its own note
        notes += overlaps({split: [row["id"] for row in experiment.splits[split]] for split in SPLITS})
    notes += [*_row_split_notes(folder), *_untested_notes(folder), *_truncation_notes(folder)]
    if experiment.shape.by_item:
        notes += experiment.shape.by_item.notes(folder.item_columns, experiment.places("test"))
    notes += stand_in_labels(label for split in SPLITS for label in experiment.label_counts(split))
    return notes


def few_document_notes(test: Sample, comparisons: int) -> Iterator[str]:
    """What the test split is too small for. ``comparisons`` is the number of tests between layers."""
    experiment, sample = test.folder.experiment, test.jackknife
    for_one, for_all = documents_needed(sample), documents_needed(sample, comparisons)
    needs = [f"an interval takes {FEWEST_GROUPS}"] if sample.groups < FEWEST_GROUPS else []
    if for_one:
        needs.append(f"a single test takes {for_one}")
    if for_all and comparisons and not experiment.expectation:  # a contrast's table compares no layers
        needs.append(f"telling {comparisons + 1} layers apart takes {for_all}")
    if needs:
        split = "The test split" if experiment.is_nested else f"The test split of {experiment.tested_on}"
        documents = counted(sample.groups, "document" if test.outlines[0]["doc"] else "independent example")
        yield f"{split} has {documents}, which is too little data to test: {'; '.join(needs)}."


def _row_split_notes(folder: ResultFolder) -> Iterator[str]:
    experiment, datasets = folder.experiment, folder.provenance.datasets
    is_by_row = not experiment.is_transfer and any(source.split_by_row for source in datasets)
    if experiment.is_nested:
        is_by_row = not all(outline["doc"] for outline in experiment.outlines("test"))
    if is_by_row and experiment.profile.is_trained:
        yield (
            f"The rows of {experiment.data} name no document, so they were split one by one. If several come from one "
            f"text, speaker or item, the score may be too high: name that column with --column doc=COLUMN."
        )


def _untested_notes(folder: ResultFolder) -> Iterator[str]:
    """Whoever scores a file of questions may well think that they are all asked."""
    experiment = folder.experiment
    for source in folder.provenance.datasets if experiment.method == LIKELIHOOD.name else ():
        if source.drawn_dev and not source.is_corpus and "test" not in source.paths:
            yield (
                f"Only {len(experiment.outlines('test')):,} of the {experiment.size:,} examples are tested, since "
                f"{source.name} is split as for a probe. To test on all, use dprobe data add NAME --test FILE."
            )


def _truncation_notes(folder: ResultFolder) -> Iterator[str]:
    experiment, truncated = folder.experiment, sum((folder.provenance.cut or {}).values())
    if truncated >= _NOTABLE_SHARE_CUT * experiment.size:
        how_many = "All" if truncated == experiment.size else f"{truncated:,} of the"
        yield (
            f"{how_many} {experiment.size:,} examples were cut to the token limits (--max-tokens "
            f"{format_max_tokens(experiment.max_tokens)}, or the model's own), so {experiment.model} read only part "
            f"of them."
        )


def _repeats_across_folds(experiment: Experiment, folds: Sequence[int]) -> Iterator[str]:
    outlines = experiment.outlines("test")
    by_text = grouped(zip(outlines, folds, strict=True), lambda placed: placed[0]["id"])
    repeated = sum(len(copies) for copies in by_text.values() if len({fold for _, fold in copies}) > 1)
    effect = "the test score may reward memorising them"
    if experiment.folds_digest:
        effect = "no fold is trained on copies of its own, unless they are spans of other texts"
    if repeated:
        yield f"{repeated:,} of the {counted(len(outlines), 'example')} also in another test fold: {effect}."


def lopsided_fold_notes(experiment: Experiment) -> Iterator[str]:
    outlines = experiment.outlines("dev") if experiment.folds else []
    largest = max(Counter(outline["doc"] for outline in outlines if outline["doc"]).values(), default=0)
    if largest > _LOPSIDED_SHARE * len(outlines):
        yield (
            f"One document has {largest / len(outlines):.0%} of the examples that the folds divide. Its fold is "
            f"predicted from the few others, so the dev scores are too low, and their choices are unreliable."
        )


def choice_notes(best: Runs, layers: Mapping[int, Runs]) -> Iterator[str]:
    """How far dev's choice of the ``best`` among some layers can be trusted."""
    if not best.experiment.has_dev:
        return
    if len({runs.site for runs in best.by_fold()}) > 1:
        chosen, ends = ", ".join(str(runs.site.layer) for runs in best.by_fold()), estimate(best).interval
        interval = f" [{ends[0]:.3f}, {ends[1]:.3f}]" if ends else ""
        yield (
            f"The test folds chose the layers {chosen}, which together score {best.score('test'):.3f}{interval} on "
            f"test. Quote that for the best layer: the one that is marked is only the one most chosen."
        )
    ends = None if best.experiment.is_nested else estimate(best, "dev").interval
    if not ends or ends[1] - ends[0] <= _WIDEST_DEV_INTERVAL:
        return
    rivals = [
        layer for layer, runs in layers.items() if not runs.is_baseline and runs.score("dev") >= ends[0]
    ]
    choosing = f"to choose among layers {format_layers(rivals)}"
    if len(rivals) > 1 and best.experiment.folds:
        yield f"Even the folds have too few examples {choosing}."
    elif len(rivals) > 1:
        advice = " --folds 5 chooses on train and dev together." if best.experiment.profile.is_trained else ""
        yield f"Dev is too small {choosing}.{advice}"


def rare_label_notes(test: Sample) -> Iterator[str]:
    if test.rare_labels:
        yield (
            f"Macro F1 has no interval on test: some labels have fewer than {FEWEST_OF_A_LABEL} examples there, or "
            f"are in fewer than {FEWEST_GROUPS} documents."
        )


def baseline_notes(gain: Difference, layer: str) -> list[str]:
    """``gain`` is over the strongest baseline, at the ``layer`` that is reported, such as "best layer"."""
    note = f"The {layer} does not beat the strongest baseline on test"
    if gain.mean < 1e-9:
        return [f"{note}."]
    return [f"{note} by more than noise."] if gain.is_tie else []


def missing_baseline_notes(baselines: Baselines) -> Iterator[str]:
    experiment = baselines.sample.folder.experiment
    if experiment.training_obstacle:
        yield (
            f"There is no surface baseline, which is often the strongest: {experiment.training_obstacle}. So the words "
            f"alone may give the answers away."
        )
    elif "surface" not in baselines.scores:
        yield (
            f"The surface baseline, often the strongest, is not stored. Run its dprobe {experiment.profile.command} "
            f"again to add it."
        )


def penalty_edge_notes(asked: Sequence[Runs]) -> Iterator[str]:
    # No other penalty can improve on a perfect dev score.
    imperfect = single_layers({runs.site: runs for runs in asked if runs.score("dev") < 1})
    for edge, beyond in (("lowest", "lower"), ("highest", "higher")):
        at_edge = [layer for layer, runs in imperfect.items() if runs.stored[0].get("penalty_edge") == edge]
        if at_edge:
            yield (
                f"Dev chose the {edge} penalty that was tried for {layers_in_words(at_edge)}, so a {beyond} "
                f"--penalty may score better."
            )


def chosen_option_notes(layers: Mapping[int, Runs]) -> Iterator[str]:
    """What dev chose for each option of the method that had several values."""
    layers_by_option: dict[str, dict[object, list[int]]] = {}
    for layer, runs in layers.items():
        for name, value in {} if runs.failed else runs.stored[0].get("choices", {}).items():
            if len(runs.experiment.settings[name]) > 1:
                layers_by_option.setdefault(name, {}).setdefault(value, []).append(layer)
    for name, layers_by_value in layers_by_option.items():
        choices = [f"{value} for {layers_in_words(at)}" for value, at in layers_by_value.items()]
        yield f"Dev chose {flag(name)} {'; '.join(choices)}."


def unchosen_layer_notes(reported: Runs, layers: Collection[int]) -> Iterator[str]:
    if not reported.experiment.has_dev and len(layers) > 1:
        yield (
            f"There is no dev split to choose a layer, so layer {reported.site.layer}, the last, is the one that is "
            f"reported and tested against the baselines."
        )


def output_layer_notes(reported: Runs, layers: Mapping[int, Runs]) -> Iterator[str]:
    """The note that the best layer of the logit lens does not give the model's own answers."""
    depth = reported.experiment.depth
    if reported.experiment.profile.uses_lens and reported.site.layer != depth:
        score = f", with {layers[depth].score('test'):.3f} on test" if depth in layers else ""
        yield (
            f"Layer {reported.site.layer} is read by the logit lens. The model's own answers are those of layer "
            f"{depth}{score}."
        )


def lens_notes(experiment: Experiment, layers: Collection[int]) -> Iterator[str]:
    if experiment.profile.uses_lens and any(layer < experiment.depth for layer in layers):
        yield "The head was trained on the last layer alone, so a low score of the logit lens below it says little."


def gap_notes(layers: Mapping[int, Runs]) -> Iterator[str]:
    """The notes on layers that failed, or have fewer seeds than the others."""
    most = max((len(runs.seeds) for runs in layers.values()), default=0)
    if failed := [layer for layer, runs in layers.items() if runs.failed]:
        yield f"There is no score where a probe failed: {layers_in_words(failed)}."
    if fewer := [layer for layer, runs in layers.items() if len(runs.seeds) < most]:
        yield f"Fewer than {most} seeds are stored for {layers_in_words(fewer)}."


def uneven_grid_notes(grid: Grid, layers: Collection[int]) -> Iterator[str]:
    """The note on layers that only some of a grid's settings had. More tries raise a layer's best dev score."""
    with muted():
        stored = [single_layers(stored_runs(folder)) for folder in grid] if len(grid) > 1 else []
    if fewer := [layer for layer in layers if any(tried and layer not in tried for tried in stored)]:
        yield (
            f"The grid is uneven: layer {format_layers(fewer)} had only some of its settings, which favours the "
            f"layers that had more."
        )
