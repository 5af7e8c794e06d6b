"""What ``score`` tests on: subjects that have no features, since the model answers for itself."""

import shlex
from contextlib import suppress
from dataclasses import replace

from discourse_probe.config.options import Options
from discourse_probe.data.datasets import Dataset
from discourse_probe.errors import DprobeError
from discourse_probe.experiments.subject import Subject
from discourse_probe.experiments.uncached import UncachedSubjects
from discourse_probe.extraction.poolings.mean import Mean
from discourse_probe.files.digests import digest
from discourse_probe.likelihood.lens import lens_layers
from discourse_probe.likelihood.questions import is_connective, scored_shape
from discourse_probe.likelihood.requests import Scoring
from discourse_probe.likelihood.scorer import Scorer
from discourse_probe.log import counted, log
from discourse_probe.models.checkpoints import ModelSpec
from discourse_probe.models.corrections import precision_corrections
from discourse_probe.models.head_loading import check_made_for_language, head_kind
from discourse_probe.models.loading import load_config
from discourse_probe.results.provenance import DataSource
from discourse_probe.store.added_datasets import AddedDatasets
from discourse_probe.store.catalog import Entry
from discourse_probe.store.claims import exclusively
from discourse_probe.store.logprobs import SCORING_VERSION
from discourse_probe.store.naming import with_free_name
from discourse_probe.store.snapshots import Snapshots
from discourse_probe.tasks.items import Address
from discourse_probe.tasks.protocols import STANDARD
from discourse_probe.tasks.shape import Shape

QUESTIONS_VERSION = 2
"""Raise this when the same example would be put to a model in other texts, or be answered otherwise."""


class _NoPooling(Mean):
    """Views leave out a pooling that has no name."""

    name = ""


class ScoredSubject(Subject):
    def _candidate_notes(self) -> list[str]:
        """The notes on labels that may be no connectives. The model learns to reject no candidate."""
        labels, notes = [label for example in self.examples["test"] for label in example.classes], []
        if unworded := [label for label in labels if not is_connective(label)]:
            notes.append(
                f"The label {unworded[0]} is no connective, and is never the model's answer, so it is wrong on "
                f"{counted(len(unworded), 'test example')}. --where label!={unworded[0]} leaves those out."
            )
        if labels and self.labels:
            notes.append(
                "The mapped labels stand between the texts as they are spelled, so each must be a connective."
            )
        return notes


class ScoredSubjects(UncachedSubjects):
    """One model's subjects, with the scorer that they share. Making it refuses a model that cannot be scored."""

    def __init__(self, spec: ModelSpec, options: Options, scoring: Scoring) -> None:
        super().__init__(spec, options, targets={})
        self._scoring, self._head = scoring, head_kind(self.family)
        check_made_for_language(self.model, load_config(self.model))
        scoring.check_applies(spec.name, self._head)
        self._layers = lens_layers(
            spec.name, self.family, options.features.layers, options.features.all_layers
        )
        self._prompt = self.tokens.as_chat("{context}") if scoring.chat and self._head == "causal" else None
        self.scorer = Scorer(self.model, self._tokenizer, scoring, options.cache, options.compute)

    def _new_subject(self, dataset: Dataset) -> Subject:
        dataset, shape = self._with_snapshot(dataset), scored_shape(dataset.task, dataset.shape)
        assert shape
        if dataset.origin and dataset.drawn_dev and len(dataset.files) == 1:
            log.info(
                f"{dataset.name} is divided as for a probe, so only a part of it is tested. To test on it all, run: "
                f"dprobe data add NAME --task {dataset.task} --test {shlex.quote(dataset.origin)}"
            )
        limit = dataset.effective_limit(self._options.data.limit)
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

    def _with_snapshot(self, dataset: Dataset) -> Dataset:
        """Keep the examples in the cache, where ``errors`` finds their texts. That settles the name of a path."""
        cache = self._options.cache
        if self._options.action.dry_run or dataset.task in AddedDatasets(cache).tasks(dataset.name):
            return dataset
        with suppress(DprobeError), exclusively(cache / "snapshots"):  # a read-only cache serves all the same
            dataset = with_free_name(dataset, Snapshots(cache).outlines(), cache)
            Snapshots(cache).save(dataset)
        return dataset

    def _entry(self, dataset: Dataset, shape: Shape) -> Entry:
        spec, tokenizer, scoring = self.model.spec, self._tokenizer, self._scoring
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
            precision=scoring.precision,
            corrections=list(precision_corrections(scoring.precision)),
            max_tokens=[scoring.window] if scoring.window else [],
            chat=scoring.chat,
            prompt=self._prompt,
            features={**self.scorer.settings, "head": self._head, "encoding": versions},
            poolings=[],
            default_pooling="",
            caveats=[],
        )
