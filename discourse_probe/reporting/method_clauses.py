"""What the methods say of one curve. Each clause is LaTeX, and is empty where it does not apply or is not known."""

from collections.abc import Callable
from itertools import chain

from discourse_probe.config.metric_titles import metric_title
from discourse_probe.config.spec import values_tried
from discourse_probe.config.values import format_max_tokens, layers_in_words
from discourse_probe.data.label_maps import LEFT_OUT, UNIFIED
from discourse_probe.evidence import EVIDENCE
from discourse_probe.exhibits.citing import listed, unbroken
from discourse_probe.exhibits.latex import escaped
from discourse_probe.reporting import likelihood_clauses, link_clauses
from discourse_probe.statistics.curves import Curve
from discourse_probe.tasks.protocols import STANDARD

_TREES, _RELATIONS = "trees", "relations"
_KINDS_OF_FILE = {".rs3": _TREES, ".rs4": _TREES, ".dis": _TREES, ".rels": _RELATIONS}
_PAIRS = {
    _TREES: (
        "a pair is a satellite with its nucleus, or the first of several nuclei with the others, and each side is "
        "the text of its whole subtree, less the nucleus's other satellites"
    ),
    _RELATIONS: "a pair is the two units or arguments of a row of DISRPT's files, which are heads and not subtrees",
}
_SCOPES = {
    _TREES: (
        "a relation's scope is within a sentence unless sentence-final punctuation or a paragraph break ends a "
        "unit inside the pair"
    ),
    _RELATIONS: "a relation's scope is within a sentence if DISRPT's files give both its units the same sentence",
}
_BUILT = {
    "nsp": (
        "examples are cut from the running text, with contexts of 2, 4, 6 and 8 sentences, and three distractors "
        "that are the next sentences of examples in other documents of the same split"
    ),
    "ordering": "examples are runs of 3 to 7 sentences of the running text, shuffled at random",
}
Clause = Callable[[Curve], str]

_POOLINGS = {
    "mean": "a text is represented by the mean of its tokens' states",
    "cls": "an example is represented by the state of its [CLS] token",
    "last": "a text is represented by the state of its last token",
    "edges": "a text is represented by the mean of its tokens' states, joined with its first and its last",
    "attention": r"a pair is represented by three maxima of each head's attention \citep{eichin2025}",
    "tokens": "the probe reads the states of single tokens",
}
_PROBES = {
    "linear": "a linear layer",
    "mlp": "a perceptron with one hidden layer",
    "crf": r"a conditional random field \citep{lafferty2001}",
    "ridge": "ridge regression",
    "logistic": "$L_2$-regularised logistic regression",
    "bilinear": "a distance term plus a low-rank bilinear form",
}
_SETTINGS = {"hidden": "width", "lr": "learning rate", "weight_decay": "weight decay", "dropout": "dropout"}


def _kinds_of_file(curve: Curve) -> list[str]:
    suffixes = chain(*(dataset.formats_of(curve.experiment.task) for dataset in curve.provenance.datasets))
    kinds = set(map(_KINDS_OF_FILE.get, suffixes))
    return [kind for kind in (_TREES, _RELATIONS) if kind in kinds]


def _by_kind(curve: Curve, clauses: dict[str, str]) -> str:
    kinds = _kinds_of_file(curve)
    if len(kinds) > 1:
        return f"in a treebank {clauses[_TREES]}, whereas elsewhere {clauses[_RELATIONS]}"
    return clauses[kinds[0]] if kinds else ""


def _pairs(curve: Curve) -> str:
    return _by_kind(curve, _PAIRS) if curve.experiment.task in ("relation", "nuclearity") else ""


def _same_unit(curve: Curve) -> str:
    """The unified labels have a clause of their own."""
    experiment = curve.experiment
    if experiment.task != "relation" or experiment.labels == UNIFIED or not _kinds_of_file(curve):
        return ""
    labels = {label.casefold() for label in experiment.label_counts("train")}
    return "same-unit counts as a relation" if "same-unit" in labels else "no pair is labelled same-unit"


def _scope(curve: Curve) -> str:
    return _by_kind(curve, _SCOPES) if "scope" in {*curve.groups, *curve.experiment.attributes_used} else ""


def _built(curve: Curve) -> str:
    """A treebank has no such examples of its own."""
    return _BUILT.get(curve.experiment.task, "") if _kinds_of_file(curve) == [_TREES] else ""


def _marked_spans(curve: Curve) -> str:
    experiment = curve.experiment
    if not (experiment.shape and experiment.shape.task == "span"):
        return ""
    spans = "two given spans" if experiment.shape.reading.texts_per_row == 2 else "a given span"
    drawn = ", and the examples within our limit are those of randomly drawn stretches of text"
    return f"the task is to label {spans} of a text{drawn if experiment.limit else ''}"


def _shared_candidates(curve: Curve) -> str:
    experiment = curve.experiment
    if not (experiment.shape and experiment.shape.reading.has_candidates and experiment.folds_digest):
        return ""
    return "documents that share candidates stay in one fold"


def _split(curve: Curve) -> str:
    if curve.experiment.is_nested or not any(source.split_by_row for source in curve.provenance.datasets):
        return ""
    return "the examples name no documents, and were split one by one"


def _labels(curve: Curve) -> str:
    if curve.experiment.labels == UNIFIED:
        labels = r"the unified labels of DISRPT 2025 \citep{braud2025}"
        return (
            f"relations are mapped to {labels}, which have no same-unit, so that any such pairs are dropped"
        )
    if not curve.experiment.labels:  # although a part of joined data, or the test data, may have a map
        mapped = [unbroken(dataset.name) for dataset in curve.provenance.datasets if dataset.is_mapped]
        return f"the labels of {listed(mapped)} are merged or renamed by a map" if mapped else ""
    dropped = [old for old, new in (curve.experiment.label_map or {}).items() if new == LEFT_OUT]
    dropping = f", which drops the examples of {escaped(', '.join(dropped))}" if dropped else ""
    return f"the labels are merged or renamed by a map of our own{dropping}"


def _protocol(curve: Curve) -> str:
    protocol = curve.experiment.protocol
    if protocol == STANDARD.name:
        return ""
    return f"inputs are prepared as in the released code of \\citet{{koto2021}} (dprobe's {escaped(protocol)} protocol)"


def _reading(curve: Curve) -> str:
    if not curve.experiment.profile.is_trained:
        return likelihood_clauses.reading(curve)
    experiment, shape, made = curve.experiment, curve.experiment.shape, curve.provenance
    limits = format_max_tokens(experiment.max_tokens)
    model = "the model" if experiment.profile.trains_model else "the frozen model"
    window = f"{limits} tokens or the model's own limit, whichever is less"
    if made.window or made.positions:
        window = f"{made.window or min(experiment.max_tokens[0], made.positions or 0)} tokens"
    if shape and experiment.framing.reads_earlier_text(shape):
        read = f"each example after the text that precedes it in its document, up to {window} in all"
    elif shape and shape.reading.reads_spans(experiment.framing.in_context):
        read = f"whole documents, in overlapping windows of {window}"
    elif shape and shape.reading.per_token:
        read = f"each text in overlapping windows of {window}"
        if experiment.protocol != STANDARD.name and shape.reading.is_document:
            read = f"the first {window} of each document"
    else:
        read = f"each example alone, with its texts limited to {limits} tokens"
        if made.positions and made.positions < sum(experiment.max_tokens):
            read += f" and to the model's {made.positions} in all"
    if experiment.template:
        read += f", within the template ``{escaped(experiment.template)}''"
    if experiment.chat:
        read += ", as the user's turn of a chat"
    return f"{model} reads {read}, in {experiment.precision}"


def _leak(curve: Curve) -> str:
    if not curve.experiment.leaks_boundaries:
        return ""
    return "units are tokenised one by one, so that the token ids give their boundaries away"


def _pooling(curve: Curve) -> str:
    pooling, shape = curve.experiment.pooling, curve.experiment.shape
    clause = pooling and _POOLINGS.get(pooling, f"texts are represented by the {escaped(pooling)} pooling")
    is_of_spans = shape and shape.reading.reads_spans(in_context=False) and not shape.items.has_constituents
    return clause.replace("a text", "a span", 1) if is_of_spans else clause


def _layers(curve: Curve) -> str:
    asked = curve.asked_layers
    if curve.experiment.profile.uses_lens and asked == [curve.experiment.depth]:
        return "we read the model's output layer"
    is_every = len(asked) == curve.experiment.depth + 1
    clause = f"we study {'every layer' if is_every else layers_in_words(asked).replace('-', '--')}"
    if 0 in asked:
        return f"{clause}, where layer 0 is the embeddings"
    return f"{clause}, and the embeddings of layer 0 only as a baseline" if 0 in curve.points else clause


def _probe(curve: Curve) -> str:
    if not curve.experiment.profile.is_trained:
        return likelihood_clauses.answering(curve)
    experiment, settings = curve.experiment, curve.experiment.settings
    kind = _PROBES.get(experiment.probe) if "definition" not in settings else None
    if (
        kind
        and experiment.probe == "logistic"
        and experiment.shape
        and experiment.shape.items.has_constituents
    ):
        kind += r" with the soft target $\log n / (1 + \log n)$ for the gap that divides a constituent of $n$ units,"
    kind = kind or f"one of our own ({escaped(experiment.probe)})"
    subject = experiment.profile.procedure or f"the probe is {kind}"
    if experiment.is_exact or settings.get("standardise"):
        subject += " on standardised features"
    if experiment.class_weight:
        subject += " with balanced class weights"
    if experiment.is_exact:
        penalties = settings.get("penalty") or []
        if len(penalties) == 1:
            return f"{subject}, solved to convergence with a penalty of {penalties[0]:g}"
        return f"{subject}, solved to convergence, with the penalty chosen for each layer on development data"
    if settings.get("lr") is None:
        return subject
    details, grid = [], [folder.experiment for folder in curve.grid]
    for name, title in (_SETTINGS | ({"hidden": "rank"} if experiment.probe == "bilinear" else {})).items():
        if any(values := values_tried(grid, name)):
            details.append(f"{title} {' or '.join(f'{value:g}' for value in values)}")
    details.append(f"batches of {settings['batch_size']}")
    optimiser = "AdamW" if any(values_tried(grid, "weight_decay")) else "Adam"
    chosen = "epoch and those settings" if curve.tuned else "epoch"
    return f"{subject}, trained with {optimiser} ({', '.join(details)}), with the {chosen} chosen on development data"


def _seeds(curve: Curve) -> str:
    counts = sorted({point.seeds for point in curve.points.values()})
    if counts[-1] == 1:
        return ""
    return f"scores are means over {' to '.join(map(str, dict.fromkeys([counts[0], counts[-1]])))} seeds"


def _selection(curve: Curve) -> str:
    experiment, folds, by = curve.experiment, curve.experiment.folds, "score"
    if experiment.select or not curve.in_main_metric:
        by = escaped(metric_title(experiment.select or experiment.metric))
    if experiment.is_nested:
        inner = f"by {folds}-fold cross-validation over" if folds else "on a held-out fifth of"
        choices = "choices, the layer included," if curve.has_choice else "choices"
        return (
            f"all splits are pooled and tested in {experiment.outer_folds} folds that keep documents whole, and each "
            f"fold makes its {choices} by the {by} {inner} the other folds"
        )
    if folds:
        is_tuned = experiment.profile.trains_model
        refit = "a fresh copy of the model is then fine-tuned" if is_tuned else "the probe is then refitted"
        choosing = ", which also chooses the best layer," if curve.has_choice else ""
        return (
            f"the development {by}{choosing} comes from {folds}-fold cross-validation over the training "
            f"and development documents, on {'a subset' if experiment.train_size else 'all'} of which {refit}"
        )
    if not experiment.has_dev and len(curve.asked_layers) > 1:
        return "there is no development data, so no layer is chosen, and the last is the one that we report"
    if curve.has_choice:
        return f"the best layer is the one with the highest development {by}"
    return f"any choice on development data is made by {by}" if experiment.select else ""


def _mix(curve: Curve) -> str:
    return r"we also train a probe on a learned mix of the layers \citep{tenney2019}" if curve.mixes else ""


def _scoring(curve: Curve) -> str:
    shape, report = curve.experiment.shape, f"we report {escaped(metric_title(curve.metric))}"
    if not shape:
        return report
    if shape.items.has_constituents:
        report += r" in original Parseval \citep{morey2017}"
    if shape.items.has_links:
        return f"{report} against whichever baseline scores highest on the test split: {link_clauses.rivals(curve)}"
    rivals = [shape.metrics.rules_in_words]
    if "own_majority" in curve.baselines and not curve.experiment.splits["train"]:
        rivals = ["the commonest label of the test split"]
    if "surface" in curve.baselines:
        model = "ridge regression" if shape.items.loss == "squared_error" else "linear support vector machine"
        rivals.append(
            f"a surface baseline, which is a {model} on TF-IDF words, {shape.metrics.cues_in_words}"
        )
    if "bag_of_words" in curve.baselines:
        rivals.append("a linear model on the TF-IDF words alone")
    lacks_surface = curve.experiment.training_obstacle and shape.reading.is_trained_on
    untrained = " (the data allows no trained baseline)" if lacks_surface else ""
    return f"{report} against whichever baseline scores highest on the test split: {'; '.join(rivals)}{untrained}"


_DATA_CLAUSES = (_pairs, _same_unit, _scope, _built, _marked_spans, _shared_candidates, _split)


INPUT_CLAUSES: tuple[Clause, ...] = (*_DATA_CLAUSES, _labels, _protocol, _reading, _leak, _pooling)
PROBE_CLAUSES = (
    _layers,
    likelihood_clauses.lens,
    _probe,
    link_clauses.candidates,
    _seeds,
    _selection,
    *(kind.clause for kind in EVIDENCE),
    _mix,
    _scoring,
    link_clauses.scores,
)
