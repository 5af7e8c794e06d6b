"""What must be said beside a score. It is worked out from what is stored, so that old results have it too."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from discourse_probe.config.values import format_layers, format_max_tokens, layers_in_words
from discourse_probe.data.checks import overlaps, stand_in_labels
from discourse_probe.log import counted, muted
from discourse_probe.results.baselines import Baselines
from discourse_probe.results.differences import Difference
from discourse_probe.results.experiment import Experiment
from discourse_probe.results.fold_choices import of_fold
from discourse_probe.results.fold_notes import outdated_fold_notes
from discourse_probe.results.folders import CONTROL_ANSWERS, ResultFolder
from discourse_probe.results.grids import Grid
from discourse_probe.results.jackknife import FEWEST_GROUPS
from discourse_probe.results.runs import Runs
from discourse_probe.results.statistics import documents_needed
from discourse_probe.tasks import SPLITS
from discourse_probe.tasks.scores import answers_of

FEWEST_OF_A_LABEL = 15
"""With fewer examples of a label, the interval of an F1 covers the truth too seldom."""
_NOTABLE_SHARE_CUT = 0.01
_LOPSIDED_SHARE = 0.75
_OF_NEAR_COPIES = "in another order, letter case or spacing."
_WIDEST_DEV_INTERVAL = 0.1
"""About that of an accuracy on 400 examples."""


def notes_of(folder: ResultFolder) -> list[str]:
    """The notes that hold for every score of an experiment."""
    experiment = folder.experiment
    notes = list(dict.fromkeys([*experiment.notes, *folder.provenance.caveats]))
    if folder.superseded:
        notes.append(f"It is superseded: {' and '.join(folder.superseded)} have been replaced since.")
    if experiment.prompt:
        notes.append(
            f"The template #{experiment.subject['chat'] or experiment.subject['template']} is {experiment.prompt!r}."
        )
    if not experiment.shape:
        return [
            *notes,
            "This dprobe does not know that kind of task, and shows only the stored scores. Upgrade it.",
        ]
    if experiment.framing.in_context:  # the same words in other surroundings are another example
        notes = [note for note in notes if not note.endswith(_OF_NEAR_COPIES)]
    elif experiment.fold_of:
        notes += _repeats_across_folds(experiment, experiment.fold_of["test"])
    elif not experiment.eval_data:  # which has its own note
        notes += overlaps(
            {split: [outline["id"] for outline in experiment.splits[split]] for split in SPLITS}
        )
    notes += outdated_fold_notes(folder)
    notes += _row_split_notes(folder) + _cut_notes(folder)
    notes += stand_in_labels(label for split in SPLITS for label in label_counts(experiment, split))
    return notes


def few_document_notes(folder: ResultFolder, comparisons: int) -> list[str]:
    """What the test split is too small for. ``comparisons`` is the number of tests between layers."""
    experiment, sample = folder.experiment, folder.jackknife("test")
    for_one, for_all = documents_needed(sample), documents_needed(sample, comparisons)
    needs = [f"an interval takes {FEWEST_GROUPS}"] if sample.groups < FEWEST_GROUPS else []
    if for_one:
        needs.append(f"a single test takes {for_one}")
    if for_all and comparisons:
        needs.append(f"telling {comparisons + 1} layers apart takes {for_all}")
    if not needs:
        return []
    split = "The test split" if experiment.test_folds else f"The test split of {experiment.tested_on}"
    documents = counted(sample.groups, group_noun(experiment))
    return [f"{split} has {documents}, which is too little data to test: {'; '.join(needs)}."]


def group_noun(experiment: Experiment) -> str:
    return "document" if experiment.outlines("test")[0]["doc"] else "independent example"


def _row_split_notes(folder: ResultFolder) -> list[str]:
    experiment = folder.experiment
    if experiment.test_folds:
        is_by_row = not all(outline["doc"] for outline in experiment.outlines("test"))
    else:
        is_by_row = not experiment.eval_data and any(each.split_by_row for each in folder.provenance.datasets)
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
    folds_of_text: dict[str, set[int]] = {}
    for outline, fold in zip(outlines, folds, strict=True):
        folds_of_text.setdefault(outline["id"], set()).add(fold)
    repeated = sum(len(folds_of_text[outline["id"]]) > 1 for outline in outlines)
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
    if experiment.test_folds:
        chosen = [of_fold(best, fold).reads for fold in range(experiment.test_folds)]
        if len(set(chosen)) == 1:
            return []
        ends = best.interval("test")
        interval = f" [{ends[0]:.3f}, {ends[1]:.3f}]" if ends else ""
        return [
            f"The test folds chose the layers {', '.join(map(str, chosen))}, which together score "
            f"{best.score('test'):.3f}{interval} on test. Quote that for the best layer: the one that is marked "
            f"is only the one most chosen."
        ]
    dev_interval = best.interval("dev")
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
    cure = "" if experiment.is_finetuned else " --folds 5 chooses on train and dev together."
    return [f"Dev is too small to choose among layers {format_layers(rivals)}.{cure}"]


def label_counts(experiment: Experiment, split: str) -> Counter[str]:
    """How often a split of the dataset has each label. It is empty where the answers are not made of labels."""
    return (
        experiment.shape.metrics.label_counts(answers_of(experiment.splits[split]))
        if experiment.shape
        else Counter()
    )


def rare_labels(experiment: Experiment, split: str) -> set[str]:
    """The labels that a split has too seldom, or in too few documents, for an interval of their F1."""
    examples, documents = Counter[str](), dict[str, set[str | int]]()
    for index, outline in enumerate(experiment.outlines(split)):
        counts = experiment.shape.metrics.label_counts([outline["gold"]]) if experiment.shape else Counter()
        examples.update(counts)
        for label in counts:
            documents.setdefault(label, set()).add(outline["doc"] or index)
    rare = set()
    for label in {*examples, *label_counts(experiment, "train")}:
        if examples[label] < FEWEST_OF_A_LABEL or len(documents[label]) < FEWEST_GROUPS:
            rare.add(label)
    return rare


def rare_label_notes(experiment: Experiment) -> list[str]:
    if not rare_labels(experiment, "test"):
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


def control_notes(folder: ResultFolder) -> list[str]:
    answers = (folder.read(CONTROL_ANSWERS) or {}).get("test")
    if answers and all(answer == answers[0] for answer in answers):
        return ["The control task has only one class on test, so its score and the selectivity mean nothing."]
    return []


def gap_notes(layers: Mapping[int, Runs]) -> list[str]:
    """Of layers that failed, or have fewer seeds than the others."""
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
    """Of those layers that only some of a grid's settings had. More tries raise a layer's best dev score."""
    if len(grid) < 2:
        return []
    with muted():
        stored = [folder.seeds_by_layer() for folder in grid]
    fewer = [layer for layer in layers if any(tried and layer not in tried for tried in stored)]
    if not fewer:
        return []
    return [
        f"The grid is uneven: layer {format_layers(fewer)} had only some of its settings, which favours the "
        f"layers that had more."
    ]


def transfer_note(data: str, eval_data: str) -> str:
    return f"Trained and tuned on {data}, and tested on {eval_data}."
