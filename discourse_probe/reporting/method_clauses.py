"""What the methods say of one curve. Each clause is LaTeX, and is empty where it does not apply."""

from collections.abc import Callable

from discourse_probe.config.metric_titles import metric_title
from discourse_probe.config.values import format_layers, format_max_tokens
from discourse_probe.data.label_maps import LEFT_OUT, UNIFIED
from discourse_probe.evidence import EVIDENCE
from discourse_probe.exhibits.latex import escaped
from discourse_probe.reporting.data_clauses import DATA_CLAUSES
from discourse_probe.statistics.curves import Curve
from discourse_probe.tasks.protocols import STANDARD
from discourse_probe.tasks.shape import Shape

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
}


def _labels(curve: Curve) -> str:
    if curve.experiment.labels == UNIFIED:
        return r"relations are mapped to the unified labels of DISRPT 2025 \citep{braud2025}" + (
            ", which have no same-unit, so that any such pairs are dropped"
        )
    if not curve.experiment.labels:
        return ""
    dropped = [old for old, new in (curve.experiment.label_map or {}).items() if new == LEFT_OUT]
    dropping = f", which drops the examples of {escaped(', '.join(dropped))}" if dropped else ""
    return f"the labels are merged or renamed by a map of our own{dropping}"


def _protocol(curve: Curve) -> str:
    protocol = curve.experiment.protocol
    if protocol == STANDARD.name:
        return ""
    return f"inputs are prepared as in the released code of \\citet{{koto2021}} (dprobe's {escaped(protocol)} protocol)"


def _reading(curve: Curve) -> str:
    experiment, shape = curve.experiment, curve.experiment.shape
    limits, model = (
        format_max_tokens(experiment.max_tokens),
        "the model" if experiment.profile.trains_model else "the frozen model",
    )
    made = curve.grid[0].provenance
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
    pooling = curve.experiment.pooling
    return _POOLINGS.get(pooling, f"texts are represented by the {escaped(pooling)} pooling")


def _layers(curve: Curve) -> str:
    asked = [layer for layer, point in curve.points.items() if not point.is_baseline]
    layers = f"layer{'s' if len(asked) > 1 else ''} " + format_layers(asked).replace("-", "--").replace(
        ",", ", "
    )
    if len(asked) == curve.experiment.depth + 1:
        layers = "every layer"
    if 0 in curve.points:
        layers += (
            ", where layer 0 is the embeddings"
            if 0 in asked
            else ", and the embeddings of layer 0 only as a baseline"
        )
    return f"we study {layers}"


def _probe(curve: Curve) -> str:
    experiment, settings = curve.experiment, curve.experiment.settings
    kind = _PROBES.get(experiment.probe) if "definition" not in settings else None
    subject = (
        experiment.profile.procedure
        or f"the probe is {kind or f'one of our own ({escaped(experiment.probe)})'}"
    )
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
    details = []
    for name, title in (
        ("hidden", "width"),
        ("lr", "learning rate"),
        ("weight_decay", "weight decay"),
        ("dropout", "dropout"),
    ):
        values = sorted({folder.experiment.settings.get(name) or 0 for folder in curve.grid})
        if any(values):
            details.append(f"{title} {' or '.join(f'{value:g}' for value in values)}")
    details.append(f"batches of {settings['batch_size']}")
    optimiser = (
        "AdamW" if any(folder.experiment.settings.get("weight_decay") for folder in curve.grid) else "Adam"
    )
    chosen = "epoch and those settings" if curve.tuned else "epoch"
    return f"{subject}, trained with {optimiser} ({', '.join(details)}), with the {chosen} chosen on development data"


def _seeds(curve: Curve) -> str:
    counts = sorted({point.seeds for point in curve.points.values()})
    if counts[-1] == 1:
        return ""
    return f"scores are means over {' to '.join(map(str, dict.fromkeys([counts[0], counts[-1]])))} seeds"


def _selection(curve: Curve) -> str:
    experiment = curve.experiment
    by = f"{escaped(metric_title(experiment.select))}" if experiment.select else "score"
    if not curve.in_main_metric and not experiment.select:
        by = escaped(metric_title(experiment.metric))
    if experiment.is_nested:
        inner = (
            f"by {experiment.folds}-fold cross-validation over"
            if experiment.folds
            else "on a held-out fifth of"
        )
        choices = "choices, the layer included," if curve.has_choice else "choices"
        return (
            f"all splits are pooled and tested in {experiment.outer_folds} folds that keep documents whole, and each "
            f"fold makes its {choices} by the {by} {inner} the other folds"
        )
    if experiment.folds:
        choosing = ", which also chooses the best layer," if curve.has_choice else ""
        return (
            f"the development {by}{choosing} comes from {experiment.folds}-fold cross-validation over the training "
            f"and development documents, on all of which the probe is then refitted"
        )
    return f"the best layer is the one with the highest development {by}" if curve.has_choice else ""


def _mix(curve: Curve) -> str:
    return r"we also train a probe on a learned mix of the layers \citep{tenney2019}" if curve.mixes else ""


def _scoring(curve: Curve) -> str:
    shape = curve.experiment.shape
    is_tree = shape and shape.items.has_constituents
    metric = escaped(metric_title(curve.metric)) + (
        r" in original Parseval \citep{morey2017}" if is_tree else ""
    )
    if not shape:
        return f"we report {metric}"
    rivals = [shape.metrics.rules_in_words]
    if "surface" in curve.baselines:
        rivals.append(
            f"a surface baseline, which is a {_linear_model(shape)} on TF-IDF words, {shape.metrics.cues_in_words}"
        )
    if "bag_of_words" in curve.baselines:
        rivals.append("a linear model on the TF-IDF words alone")
    return (
        f"we report {metric} against whichever baseline scores highest on the test split: {'; '.join(rivals)}"
    )


def _linear_model(shape: Shape) -> str:
    return "ridge regression" if shape.items.loss == "squared_error" else "linear support vector machine"


INPUT_CLAUSES: tuple[Clause, ...] = (*DATA_CLAUSES, _labels, _protocol, _reading, _leak, _pooling)
PROBE_CLAUSES = (
    _layers,
    _probe,
    _seeds,
    _selection,
    *(evidence.clause for evidence in EVIDENCE),
    _mix,
    _scoring,
)
