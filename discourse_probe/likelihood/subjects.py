"""What ``score`` tests on: subjects that have no features, since the model answers for itself."""

from dataclasses import replace
from functools import cached_property

from discourse_probe.data.datasets import Dataset
from discourse_probe.errors import DprobeError
from discourse_probe.experiments.subject import Subject
from discourse_probe.experiments.uncached import UncachedSubjects
from discourse_probe.extraction.poolings.mean import Mean
from discourse_probe.extraction.requests import check_layers
from discourse_probe.files.digests import digest
from discourse_probe.likelihood.questions import scored_shape
from discourse_probe.likelihood.requests import Scoring
from discourse_probe.likelihood.scorer import Scorer
from discourse_probe.models.head_loading import head_kind
from discourse_probe.results.provenance import DataSource
from discourse_probe.store.catalog import Entry
from discourse_probe.store.logprobs import SCORING_VERSION
from discourse_probe.tasks.items import Address
from discourse_probe.tasks.protocols import STANDARD
from discourse_probe.tasks.shape import Shape

QUESTIONS_VERSION = 1
"""Raise this when the same example would be put to a model in other texts, or be answered otherwise."""


class _NoPooling(Mean):
    """Views leave out a pooling that has no name."""

    name = ""


class ScoredSubject(Subject):
    def _candidate_notes(self) -> list[str]:
        """The model learns to reject no candidate."""
        return []


class ScoredSubjects(UncachedSubjects):
    """One model's subjects, with the scorer that they share."""

    @cached_property
    def scoring(self) -> Scoring:
        features = self._options.features
        if len(features.max_tokens or ()) > 1:
            raise DprobeError("--max-tokens takes one number here: the length of the window.")
        window = features.max_tokens[0] if features.max_tokens else None
        scoring = Scoring(features.precision or "fp32", pll=self._options.likelihood.pll, window=window)
        scoring.check_applies(self.model.spec.name, head_kind(self.family))
        return scoring

    @cached_property
    def scorer(self) -> Scorer:
        cache, compute = self._options.cache, self._options.compute
        return Scorer(self.model, self._tokenizer, self.scoring, cache, compute.device, compute.jobs)

    @cached_property
    def _layers(self) -> tuple[int, ...]:
        features, name, depth = self._options.features, self.model.spec.name, self.family.depth
        layers = tuple(range(depth + 1)) if features.all_layers else features.layers or (depth,)
        check_layers(name, layers, depth)
        if self.family.decoder_depth and layers != (depth,):
            raise DprobeError(
                f"The logit lens does not read encoder-decoders, such as {name}. Leave out --layers and --all-layers."
            )
        return layers

    def _new_subject(self, dataset: Dataset) -> Subject:
        shape, limit = (
            scored_shape(dataset.task, dataset.shape),
            dataset.effective_limit(self._options.data.limit),
        )
        assert shape
        addresses: dict[str, list[Address]] = {}
        for split, examples in dataset.limited(limit).items():
            texts = [shape.reading.sequences(example, True) for example in examples]
            addresses[split] = [Address(rows=list(map(digest, rows))) for rows in texts]
        sources = [DataSource.of(dataset, limit, self._options.cache)]
        entry = self._entry(dataset, shape)
        subject = ScoredSubject.of(
            entry, dataset, limit, Mean.name, layers=self._layers, addresses=addresses, sources=sources
        )
        return replace(subject, shape=shape, pooling=_NoPooling())

    def _entry(self, dataset: Dataset, shape: Shape) -> Entry:
        spec, tokenizer, window = self.model.spec, self._tokenizer, self.scoring.window
        versions = [SCORING_VERSION, QUESTIONS_VERSION]
        return Entry(
            model=spec.name,
            source=spec.location,
            local=spec.local,
            user_named=spec.named,
            commit=self.model.commit,
            tokenizer=tokenizer.commit if tokenizer else None,
            tokenizer_source=tokenizer.spec.location if tokenizer else None,
            depth=self.family.depth,
            encoder_depth=self.family.encoder_depth,
            data=dataset.name,
            task=dataset.task,
            shape_name=shape.name,
            protocol=STANDARD.name,
            precision=self.scoring.precision,
            max_tokens=[window] if window else [],
            features={**self.scorer.settings, "head": head_kind(self.family), "encoding": versions},
            poolings=[],
            default_pooling="",
            caveats=[],
        )
