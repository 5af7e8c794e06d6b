"""The claims in at most five plain sentences: up to two on probes, two on likelihood, and one on interventions."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from discourse_probe.config.editing import ERASE, SWAP
from discourse_probe.config.framing import FRAMING_OPTIONS
from discourse_probe.config.metric_titles import metric_title
from discourse_probe.config.values import layers_in_words
from discourse_probe.data.datasets import SAMPLE
from discourse_probe.exhibits.citing import listed
from discourse_probe.exhibits.labels import data_title, words
from discourse_probe.exhibits.tables import identities_of
from discourse_probe.grouping import grouped
from discourse_probe.reporting import edit_words
from discourse_probe.reporting.contrast_curves import CONTRAST_DATA
from discourse_probe.reporting.summary.claims import Claims, Score, Use
from discourse_probe.results.edit_records import NO_CLAIM, TOO_LITTLE_DATA, EditResult
from discourse_probe.results.edits import AT_ANSWER, WHOLE_TEXT
from discourse_probe.statistics.contrasts import BELOW_CHANCE
from discourse_probe.statistics.curves import Curve

SUITE_EXPECTATION = "good>bad"
SUITE_TOPICS = {
    "suite-causality": "whom a verb makes the cause",
    "suite-connectives": "what a connective leads one to expect",
    "suite-entities": "which entities exist",
    "suite-tracking": "where an entity ends up",
}
_TASK_TOPICS = {
    "nsp": "which sentence comes next",
    "ordering": "the order of sentences",
    "connective": "which connective joins two clauses",
    "nuclearity": "which of two spans is the nucleus",
    "relation": "how two spans are related",
    "segmentation": "where discourse units end",
    "cloze": "how a story ends",
    "infstat": "whether a mention is given or new",
    "entity-type": "the type of an entity",
    "coreference": "which mentions corefer",
    "bridging": "what a bridging mention depends on",
    "attachment": "where a unit attaches",
    "tree": "a document's discourse tree",
}
_STATES = {
    "residual": "its states",
    "attention": "its attention's outputs",
    "mlp": "its MLP's outputs",
    "heads": "its heads' outputs",
}
_MOST_NAMED = 4


class _Answerer(NamedTuple):
    """What gives the answers, in words. ``{}`` stands for the models."""

    phrase: str
    beats: str
    is_not_shown: str
    results: str

    def statement(self, subjects: Sequence[str], topics: str, is_shown: bool) -> str:
        verb = self.beats if is_shown else f"{self.is_not_shown} to beat"
        return f"{self.phrase.format(listed(subjects))} {verb} every baseline at telling {topics}"


_PROBE = _Answerer("A probe that reads the states of {}", "beats", "is not shown", "probes")
_LIKELIHOOD = _Answerer(
    "With no probe, the preferences of {}", "beat", "are not shown", "tests of preference"
)


def sentences_of(claims: Claims) -> list[str]:
    sentences = [*_on_scores(claims.read, _PROBE), *_on_scores(claims.preferred, _LIKELIHOOD)]
    if claims.used:
        sentences.append(_on_uses(claims.used))
    return [f"{sentence}." for sentence in sentences]


def _on_scores(scores: Sequence[Score], answerer: _Answerer) -> Iterator[str]:
    """A sentence on those that are shown, and one on the rest. Where they are too many to name, they are counted."""
    if not scores:
        return
    subjects = _subjects([score.curve for score in scores])
    shown = [score for score in scores if score.is_shown]
    rest = [score for score in scores if not score.is_shown]
    if _can_be_named(shown, subjects):
        yield answerer.statement(*_named(shown, subjects), is_shown=True)
    elif shown:
        [subject], topic = _named([max(shown, key=lambda score: score.gain.mean)], subjects)
        count = f"Of {len(scores)} {answerer.results}, {len(shown)}"
        count = count if rest else f"All {len(scores)} {answerer.results}"
        yield (
            f"{count} beat every baseline{_by_subject(scores, subjects)}, and by the widest margin for {subject} at "
            f"telling {topic}"
        )

    if _can_be_named(rest, subjects):
        names, topics = _named(rest, subjects)
        if not shown:
            yield answerer.statement(names, topics, is_shown=False)
        elif len(set(subjects.values())) == 1:
            yield f"That is not shown for {topics}"
        else:
            yield f"That is not shown for {listed(names)} at telling {topics}"
    elif not shown:
        sentence = f"None of the {len(rest)} {answerer.results} is shown to beat every baseline"
        if passing := sum(score.gain.is_gain for score in rest):
            sentence += f", though {passing} would be without the correction for all results"
        yield sentence


def _by_subject(scores: Sequence[Score], subjects: Mapping[Curve, str]) -> str:
    """In brackets, how many of each subject's scores are shown, where the subjects are few."""
    counts = []
    for subject, own in grouped(scores, lambda score: subjects[score.curve]).items():
        counts.append(f"{sum(score.is_shown for score in own)} of {len(own)} for {subject}")
    return f" ({listed(counts)})" if 1 < len(counts) <= _MOST_NAMED else ""


def _subjects(curves: Sequence[Curve]) -> dict[Curve, str]:
    """Each curve's model, with the settings that tell it from the others or that change what its score means."""
    subjects = {}
    for curve, identity in identities_of(curves).items():
        settings = str(identity["settings"])
        framing = [curve.facets[name] for name in ("erase", *FRAMING_OPTIONS)]
        parts = filter(None, [settings, *(part for part in framing if part not in settings)])
        qualifier = ", ".join(parts)
        subjects[curve] = f"{curve.experiment.model} ({qualifier})" if qualifier else curve.experiment.model
    return subjects


def _can_be_named(scores: Sequence[Score], subjects: Mapping[Curve, str]) -> bool:
    """Whether they are few, and differ in only one of subject and topic."""
    names, topics = {subjects[score.curve] for score in scores}, set(map(topic_of, scores))
    return len(scores) <= _MOST_NAMED and sorted([len(names), len(topics)]) == [1, len(scores)]


def _named(scores: Sequence[Score], subjects: Mapping[Curve, str]) -> tuple[list[str], str]:
    """The subjects and the topics, with each score's figures beside whichever of the two differs."""
    names = list(dict.fromkeys(subjects[score.curve] for score in scores))
    if len(names) == 1:
        return names, listed(f"{topic_of(score)} ({_figures(score)})" for score in scores)
    return [f"{subjects[score.curve]} ({_figures(score)})" for score in scores], topic_of(scores[0])


def topic_of(score: Score) -> str:
    curve = score.curve
    if score.row:
        return _contrast_topic(words(curve, CONTRAST_DATA), score.row.title)
    return _task_topic(curve.experiment.task, data_title(curve))


def _contrast_topic(data: str, expectation: str) -> str:
    if data in SUITE_TOPICS and expectation == SUITE_EXPECTATION:
        return SUITE_TOPICS[data]
    return f"the answer that {expectation} expects in {data}"


def _task_topic(task: str, data: str) -> str:
    return f"{_TASK_TOPICS.get(task, f'the answers to the {task} task')} in {'the sample' if data == SAMPLE else data}"


def _figures(score: Score) -> str:
    """The score against the strongest baseline, and what qualifies it."""
    curve, test = score.curve, score.curve.best_test.mean
    parts = [f"{metric_title(curve.metric)} {test:.3f} against {curve.baseline:.3f}"]
    if score.row:
        parts = [f"{test:.0%} against {curve.baseline:.0%}"]
    is_probed = curve.experiment.profile.is_trained
    if is_probed and score.is_shown:
        parts.append(f"at {layers_in_words(set(curve.chosen_layers))}")
        over_layer_0 = curve.verdict and curve.verdict.over_layer_0
        if over_layer_0 and not over_layer_0.is_gain:
            parts.append("but not shown to beat the embeddings")
    elif not is_probed and curve.best != curve.experiment.depth:
        parts.append(f"by the logit lens at layer {curve.best}")
    if score.row and score.row.tested.verdict == BELOW_CHANCE:
        parts.append("which is below chance")
    elif score.gain.documents_needed:
        parts.append("with too little data to test")
    elif score.gain.is_gain and not score.is_shown:
        parts.append("significant only before the correction")
    return ", ".join(parts)


def _on_uses(uses: Sequence[Use]) -> str:
    shown = [use for use in uses if use.shown]
    if shown and len(uses) > 1:
        return f"{_on_use(shown[0])} (an effect is shown in {len(shown)} of {len(uses)} interventions)"
    if shown:
        return _on_use(shown[0])
    if len(uses) > 1:
        return f"None of the {len(uses)} interventions shows which states the answers depend on"
    site = uses[0].sites[0]
    topic, noun = edit_topic(site), edit_words.noun_of(site)
    if site.verdict == NO_CLAIM:
        return f"{site.model} is not shown to tell {topic}, so nothing is claimed about what it uses"
    if site.verdict == TOO_LITTLE_DATA:
        return f"There is too little data to test which states {site.model} uses to tell {topic}"
    sentence = f"The {noun} does not show which states {site.model} uses to tell {topic}"
    if any(other.is_significant for other in uses[0].sites):
        sentence += ", though some sites are significant by a less strict rule"
    return sentence


def _on_use(use: Use) -> str:
    site, places = use.sites[0], _places(use.shown)
    topic, key = edit_topic(site), edit_words.key_in_words(site)
    if site.settings["edit"] == SWAP:
        states = _STATES[site.settings["component"]]
        states = f"what {states} hold of {key}" if key else states
        effects = sorted(shown.effect or 0.0 for shown in use.shown)
        size = " to ".join(dict.fromkeys(f"{effect:.0%}" for effect in (effects[0], effects[-1])))
        return (
            f"To tell {topic}, {site.model} uses {states} {places}: taking one of them from the contrasting text "
            f"moves the answer {size} as far as that whole text does"
        )
    size = f"by up to {max(abs(shown.shift) for shown in use.shown):.2f} {edit_words.unit(site)}"
    if site.settings["edit"] == ERASE:
        sentence = (
            f"To tell {topic}, {site.model} uses {key} {places}: erasing it cuts the answer's lead {size}"
        )
    else:
        sentence = f"In telling {topic}, {site.model} can be steered toward {site.settings['along']} {places}, {size}"
    if any(map(edit_words.is_harmful, use.shown)):
        sentence += ", though that also harms ordinary text"
    return sentence


def edit_topic(site: EditResult) -> str:
    data = ", ".join(filter(None, (site.words("label").get(name) for name in CONTRAST_DATA)))
    return _contrast_topic(data, site.expectation) if site.expectation else _task_topic(site.task, data)


def region_in_words(region: str) -> str:
    return edit_words.position_in_words(region) if region in (AT_ANSWER, WHOLE_TEXT) else f"at the {region}"


def _places(shown: Sequence[EditResult]) -> str:
    """Where some sites are, from the lowest layer up."""
    by_region = grouped(sorted(shown, key=lambda site: site.layer or 0), lambda site: site.region)
    if len(by_region) > _MOST_NAMED:
        return f"at {len(by_region)} regions of the text"
    places = []
    for region, sites in by_region.items():
        places.append(f"{region_in_words(region)} ({edit_words.sites_in_words(sites, sites)})")
    return listed(places)
