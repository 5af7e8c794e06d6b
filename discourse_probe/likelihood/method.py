"""Likelihood as a ``Method``: the answer is the candidate that the model finds likeliest. Nothing is trained."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

from discourse_probe.config.methods import LIKELIHOOD, NORMALISATIONS
from discourse_probe.config.options import LikelihoodOptions
from discourse_probe.config.spec import Settings
from discourse_probe.errors import DprobeError
from discourse_probe.experiments.method import Batch, Method, Store, Trial
from discourse_probe.experiments.subject import Subject
from discourse_probe.files.digests import digest
from discourse_probe.likelihood.contrasts import ContrastQuestions, Scores
from discourse_probe.likelihood.questions import Candidate, candidates_of, connectives_of
from discourse_probe.likelihood.requests import Request
from discourse_probe.likelihood.scorer import Scorer
from discourse_probe.log import log
from discourse_probe.results.folders import NO_CONTEXT, ResultFolder
from discourse_probe.results.outcomes import Outcome
from discourse_probe.results.sites import Site
from discourse_probe.tasks import contrast
from discourse_probe.tasks.contrast_items import Contrast

_Questions = Mapping[str, list[list[Candidate]]]
"""For each split, the candidates of each of its examples."""
_Logprobs = Mapping[Request, list[float]]
"""For each request, the log-probabilities of its target's tokens."""


class Likelihood(Method):
    profile = LIKELIHOOD
    seeds = (1,)

    def __init__(self, scorer: Scorer, options: LikelihoodOptions) -> None:
        self._scorer, self._options = scorer, options

    def keeping_model(self) -> Scorer:
        return self._scorer

    def obstacle(self, subject: Subject) -> str | None:
        if len(self._normalisations(subject)) > 1 and not subject.examples["dev"]:
            return (
                "it has no dev split to choose among several --normalize, and test chooses nothing. Give one"
            )
        if subject.shape is contrast.SHAPE:
            return self._contrast(subject).obstacle()
        if subject.shape.items.has_classes and len(connectives_of(subject.labelled_examples)) < 2:
            return "it has fewer than 2 connectives to choose from"
        return None

    def grid(self, subject: Subject) -> list[tuple[Settings, None]]:
        """One trial tries every normalisation, as an exact probe tries every penalty."""
        head, settings = subject.entry.features["head"], dict[str, object](probe=LIKELIHOOD.name)
        if _is_normalised(subject):
            settings["normalize"] = self._normalisations(subject)
        if head == "masked":
            settings["pll"] = self._options.pll or "word"
        if head == "causal":
            settings["no_bos"] = self._options.no_bos
        return [(settings, None)]

    def sites(self, subject: Subject) -> list[Site]:
        """Where there is no dev split to choose a layer, the output layer is reported, and so must be read."""
        layers = subject.layers if subject.examples["dev"] else sorted({*subject.layers, subject.entry.depth})
        return list(map(Site.of_layer, layers))

    def texts_to_read(self, subject: Subject) -> int:
        if subject.shape is not contrast.SHAPE:
            return len(set(self._requests(subject, _questions(subject))))
        questions = self._contrast(subject)
        alone = questions.without_context()
        return len({*questions.requests(), *questions.spare_requests(), *(alone.requests() if alone else ())})

    def run(self, label: str, batches: Sequence[Batch], store: Store) -> None:
        with self._scorer:
            for index, batch in enumerate(batches):
                outcomes = (
                    self._contrast_outcomes if batch.subject.shape is contrast.SHAPE else self._outcomes
                )
                for trial, outcome in zip(batch.trials, outcomes(batch.subject, batch.trials), strict=True):
                    store(index, trial, outcome)

    def finish(self, subject: Subject, folders: Sequence[ResultFolder], transforms: Sequence[Any]) -> None:
        """Store a contrast's no-context baseline, which is that of the output layer."""
        [folder] = folders
        if subject.shape is not contrast.SHAPE or folder.read(NO_CONTEXT):
            return
        if alone := self._contrast(subject).without_context():
            requests = alone.requests()
            scores = dict(zip(requests, self._scorer.score(requests), strict=True))
            predictions = {"test": alone.baseline_answers(scores)}
            folder.keep(NO_CONTEXT, {"scores": folder.scores(predictions), "predictions": predictions})

    def _outcomes(self, subject: Subject, trials: Collection[Trial]) -> Iterator[Outcome]:
        questions = _questions(subject)
        requests = self._requests(subject, questions)
        self._scorer.cache_layers(requests, [_lens_layer(subject, trial) for trial in trials])
        for trial in trials:
            yield self._outcome(subject, questions, _logprobs(self._scores(subject, requests, trial)))

    def _contrast_outcomes(self, subject: Subject, trials: Collection[Trial]) -> Iterator[Outcome]:
        """The subject has the items of all the expectations that wait, so that no text is scored twice."""
        questions = self._contrast(subject)
        requests, layers = questions.requests(), [_lens_layer(subject, trial) for trial in trials]
        self._scorer.cache_layers([*requests, *questions.spare_requests()], layers)
        if alone := questions.without_context():
            self._scorer.cache_layers(alone.requests(), [None])
        for trial in trials:
            answers = questions.answers(self._scores(subject, requests, trial))
            yield Outcome(predictions={"test": answers}, choices={"normalize": questions.normalisation})

    def _contrast(self, subject: Subject) -> ContrastQuestions:
        items = [item for item in subject.examples["test"] if isinstance(item, Contrast)]
        normalisation, entry = self._normalisations(subject)[0], subject.entry
        return ContrastQuestions(items, normalisation, _is_causal(subject), entry.chat, self._options.no_bos)

    def _normalisations(self, subject: Subject) -> list[str]:
        """Orders and connectives differ in no other words, so their sums are compared."""
        if not _is_normalised(subject):
            return ["sum"]
        if self._options.normalize:
            return [name for name in NORMALISATIONS if name in self._options.normalize]
        if not subject.examples["dev"]:
            return ["sum"]
        return [name for name in NORMALISATIONS if not (name == "pmi" and self._options.no_bos)]

    def _requests(self, subject: Subject, questions: _Questions) -> list[Request]:
        requests = [candidate.request for candidate in chain(*chain(*questions.values()))]
        if "pmi" in self._normalisations(subject):
            requests += [_without_context(request) for request in requests]
        return requests

    def _scores(self, subject: Subject, requests: Sequence[Request], trial: Trial) -> Scores:
        scores = self._scorer.score(requests, _lens_layer(subject, trial))
        if trial.site.layer == subject.layers[-1] and any(token_scores.unknown for token_scores in scores):
            log.warning(
                f"{subject.title}: {subject.entry.model} reads parts of some candidates as its unknown token, "
                f"whose probability is not that of their text."
            )
        return dict(zip(requests, scores, strict=True))

    def _outcome(self, subject: Subject, questions: _Questions, logprobs: _Logprobs) -> Outcome:
        def answers(split: str, normalisation: str) -> list[object]:
            chosen = []
            for candidates in questions[split]:
                scores = [_normalised(request, logprobs, normalisation) for _, request in candidates]
                chosen.append(likeliest(candidates, scores))
            return chosen

        def dev_score(normalisation: str) -> float:
            return subject.problem.score(subject.problem.splits["dev"], answers("dev", normalisation))

        normalisations = self._normalisations(subject)
        best = max(normalisations, key=dev_score) if len(normalisations) > 1 else normalisations[0]
        return Outcome(
            predictions={split: answers(split, best) for split in questions},
            choices={"normalize": best} if subject.shape.reading.has_candidates else {},
        )


def check_normalisations(options: LikelihoodOptions) -> None:
    if options.no_bos and "pmi" in options.normalize:
        raise DprobeError(
            "PMI takes a candidate's probability after the start token alone. Leave out --no-bos, or choose "
            "--normalize sum or mean."
        )


def _is_normalised(subject: Subject) -> bool:
    return subject.shape.reading.has_candidates or subject.shape is contrast.SHAPE


def _is_causal(subject: Subject) -> bool:
    return bool(subject.entry.features["head"] == "causal")


def _questions(subject: Subject) -> _Questions:
    labels, is_causal = connectives_of(subject.labelled_examples), _is_causal(subject)
    questions = {}
    for split in subject.scored_splits:
        questions[split] = [candidates_of(example, labels, is_causal) for example in subject.examples[split]]
    return questions


def _lens_layer(subject: Subject, trial: Trial) -> int | None:
    """The output layer needs no lens, and shares its cache with ``surprisal``."""
    return None if trial.site.layer == subject.entry.depth else trial.site.layer


def likeliest(candidates: Sequence[Candidate], scores: Sequence[float]) -> object:
    """The answer with the highest score. A tie is broken by a hash, so that it favours no position."""
    highest = max(scores)
    tied = [candidate for candidate, score in zip(candidates, scores, strict=True) if score == highest]
    return max(tied, key=lambda candidate: digest([candidate.answer, vars(candidate.request)])).answer


def normalised_scores(
    scorer: Scorer, requests: Sequence[Request], normalisation: str
) -> dict[Request, float]:
    """The scores by which candidates compare, at the output layer."""
    needed = [*requests, *map(_without_context, requests if normalisation == "pmi" else ())]
    logprobs = _logprobs(dict(zip(needed, scorer.score(needed), strict=True)))
    return {request: _normalised(request, logprobs, normalisation) for request in requests}


def _logprobs(scores: Scores) -> _Logprobs:
    logprobs = {}
    for request, token_scores in scores.items():
        logprobs[request] = [logprob for logprob in token_scores.logprobs if logprob is not None]
    return logprobs


def _normalised(request: Request, logprobs: _Logprobs, normalisation: str) -> float:
    tokens = logprobs[request]
    if not tokens:  # the tokenizer dropped the whole text, whose empty sum would beat any other
        return -math.inf
    if normalisation == "pmi":
        return math.fsum(tokens) - math.fsum(logprobs[_without_context(request)])
    return math.fsum(tokens) / (len(tokens) if normalisation == "mean" else 1)


def _without_context(request: Request) -> Request:
    return Request("", request.target)
