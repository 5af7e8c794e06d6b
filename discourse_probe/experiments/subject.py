"""From some examples and their features to the experiments on them, and the folders of their results."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, Self

from discourse_probe.config.conditions import Condition, spelled
from discourse_probe.config.spec import SETTINGS, DatasetNames, ExperimentSpec, Settings
from discourse_probe.config.training import TRAINER_VERSION
from discourse_probe.config.validation import NO_VALIDATION, Validation
from discourse_probe.data.built_in import BUILT_IN
from discourse_probe.data.checks import doubts, is_for_testing, obstacle, overlaps
from discourse_probe.data.copies import NOTABLE_SHARE, answers_seen_as_wrong
from discourse_probe.data.datasets import SAMPLE, Dataset
from discourse_probe.data.label_maps import UNIFIED, LabelMap, label_map
from discourse_probe.data.narrowing import narrow
from discourse_probe.errors import DprobeError
from discourse_probe.experiments.cross_validation import CrossValidation, divide
from discourse_probe.experiments.run_problems import RunProblems
from discourse_probe.extraction.context_notes import context_notes
from discourse_probe.extraction.outdated import outdated_notes
from discourse_probe.extraction.poolings import Pooling, get_pooling, vectors_per_line
from discourse_probe.files.digests import digest
from discourse_probe.files.names import slug
from discourse_probe.files.versions import installed_versions
from discourse_probe.models.corrections import FIRST_TOKEN
from discourse_probe.results.dependencies import with_dependencies
from discourse_probe.results.experiment import Experiment
from discourse_probe.results.folders import ResultFolder
from discourse_probe.results.provenance import DataSource, Provenance
from discourse_probe.results.records import SCORED
from discourse_probe.store.catalog import Entry
from discourse_probe.tasks import SPLITS
from discourse_probe.tasks.attributes import Grouping, Values, attribute_names, values_of, with_attributes
from discourse_probe.tasks.examples import Example, Splits, to_json
from discourse_probe.tasks.item_views import ItemColumns
from discourse_probe.tasks.items import Address, Ints
from discourse_probe.tasks.labelled import majority
from discourse_probe.tasks.problem import Problem
from discourse_probe.tasks.protocols import PROTOCOLS
from discourse_probe.tasks.shape import Shape

_FIRST_KEY = (
    *("model", "data", "eval_data", "task", "protocol", "pooling", "max_tokens"),
    *("features", "data_digest", "splits", "trainer"),
)
"""The fields in the first release's keys. It must never change: a new setting declares that it ``is_keyed``."""


@dataclass(frozen=True, kw_only=True)
class Subject:
    """What an experiment is on: some examples, as one model reads them."""

    entry: Entry
    shape: Shape
    pooling: Pooling
    layers: tuple[int, ...]
    limit: int | None
    examples: Splits
    addresses: dict[str, list[Address]]
    sources: Sequence[DataSource] = ()
    """For the provenance of its results. Reading features needs none."""
    origin: str | None = None
    """The path that the examples were read from, if it was a path."""
    eval_data: str | None = None
    """The dataset that the test split comes from, if it is another."""
    notes: Sequence[str] = ()
    validation: Validation = NO_VALIDATION
    labels: LabelMap | None = None
    """The map that the examples have their labels from."""
    where: Sequence[Condition] = ()
    parts: Sequence["Subject"] = ()
    """Where the examples come from several datasets: each with just those that are used of it."""

    @classmethod
    def of(
        cls, entry: Entry, dataset: Dataset, limit: int | None, pooling: str | None, **others: Any
    ) -> Self:
        """A dataset's examples within a limit. ``others`` has at least their ``addresses`` and the ``layers``."""
        examples, reading = dataset.limited(limit), dataset.shape.reading
        for split in examples if reading.reads_spans(entry.framing.in_context) else ():
            attributes = map(reading.attributes_in, others["addresses"][split])
            examples[split] = list(map(with_attributes, examples[split], attributes))
        return cls(
            entry=entry,
            shape=dataset.shape,
            pooling=get_pooling(pooling or entry.default_pooling),
            limit=limit,
            examples=examples,
            origin=dataset.origin,
            labels=label_map(dataset.labels),
            **others,
        )

    @property
    def name(self) -> str:
        return f"{self.entry.model} for {self.task_on_data}"

    @property
    def title(self) -> str:
        return (
            f"{self.entry.task} on {DatasetNames(data=self.entry.data, eval_data=self.eval_data).data_title}"
        )

    @property
    def task_on_data(self) -> str:
        return f"{self.entry.task} on {self.entry.data}"

    @cached_property
    def all_examples(self) -> list[Example]:
        return list(chain(*self.examples.values()))

    @property
    def scored_splits(self) -> list[str]:
        return [split for split in SCORED if self.examples[split]]

    @property
    def labelled_examples(self) -> Sequence[Example]:
        """The examples whose labels are the possible answers: those of train, or without one all."""
        return self.examples["train"] or self.all_examples

    @cached_property
    def training_obstacle(self) -> str | None:
        """Why nothing can be trained on its examples, if nothing can."""
        if is_for_testing(self.examples):
            return "the data has no train split"
        return obstacle(self.shape, self.examples) if self.examples["dev"] else "the data has no dev split"

    @cached_property
    def attribute_columns(self) -> dict[str, Values | None]:
        """What results keep of the attributes. Ids and texts cannot group examples, and are left out."""
        columns: dict[str, Values | None] = {}
        for name in attribute_names(self.all_examples):
            values = values_of(self.all_examples, name)
            columns[name] = values if Grouping(values).is_usable else None
        return columns

    @cached_property
    def item_columns(self) -> ItemColumns:
        """What results keep of the attributes of items, where an example has many."""
        view, addresses = self.shape.by_item, list(chain(*self.addresses.values()))
        return view.usable_columns(self.all_examples, addresses) if view else {}

    def validated(self, **changes: Any) -> Self:
        return replace(self, validation=replace(self.validation, **changes))

    def with_test_of(self, others: Sequence["Subject"]) -> Self:
        """With the test splits of some subjects, one after another, in place of its own."""
        examples = {**self.examples, "test": list(chain(*(other.examples["test"] for other in others)))}
        addresses = {**self.addresses, "test": list(chain(*(other.addresses["test"] for other in others)))}
        return replace(self, examples=examples, addresses=addresses)

    def narrowed(self, labels: LabelMap | None, where: Sequence[Condition]) -> Self:
        """With other labels, if they apply, and only the examples that meet the conditions."""
        if not (labels or self.labels or where):
            return self._with_map(None)
        narrowing = narrow(self.entry.data, self.entry.task, self.examples, self.labels, labels, where)
        kept, examples, notes = narrowing.kept, narrowing.examples, narrowing.notes
        addresses = {split: [self.addresses[split][index] for index in kept[split]] for split in kept}
        narrowed = replace(self, examples=examples, addresses=addresses, where=where, notes=notes)
        return narrowed._with_map(narrowing.labels)

    def _with_map(self, labels: LabelMap | None) -> Self:
        sources = [replace(source, is_mapped=labels is not None) for source in self.sources]
        return replace(self, labels=labels, sources=sources)

    @property
    def vectors_per_line(self) -> int:
        return vectors_per_line(self.pooling, self.shape, self.entry.framing)

    @cached_property
    def problem(self) -> Problem:
        problem = Problem(
            self.shape,
            self.examples,
            self.addresses,
            self.vectors_per_line,
            PROTOCOLS[self.entry.protocol].heads,
            select=self.validation.select,
            balanced=bool(self.validation.class_weight),
        )
        if self.examples["train"] and not len(problem.splits["train"]):
            raise DprobeError(f"{self.task_on_data} cannot be probed: no training text has 2 tokens.")
        return problem

    @cached_property
    def cross_validation(self) -> CrossValidation:
        return divide(self.examples, self.validation)

    def examples_at(self, places: Ints) -> list[Example]:
        """The examples at some places of the ``cross_validation``."""
        return [self.all_examples[place] for place in places.tolist()]

    @cached_property
    def problems(self) -> RunProblems:
        return RunProblems(self.problem, self.examples, self.addresses, self.cross_validation)

    def folders(
        self, results: Path, spec_fields: Mapping[str, Any], grid: Sequence[Settings]
    ) -> list[ResultFolder]:
        """Where the results of each of a grid's settings go. A folder's name has a digest of all that moves a score."""
        entry, description, folders = self.entry, {**self._description(), **spec_fields}, []
        key = self._key(description)
        for settings in grid:
            name = f"{entry.protocol}-{settings['probe']}-{digest([key, settings])[:16]}"
            path = results.absolute() / slug(entry.model) / slug(entry.data) / entry.task / name
            experiment = Experiment(**description, probe=settings["probe"], settings=settings)
            folders.append(ResultFolder(path, experiment, with_dependencies(self._provenance, experiment)))
        return folders

    @cached_property
    def training_key(self) -> str:
        """A digest of all that its training depends on. Subjects that differ only in their test split share it."""
        entry, splits = self.entry, []
        for split in SPLITS if self.validation.is_nested else ("train", "dev"):
            items = self.problem.splits[split]
            splits.append([items.rows, items.gold, [example.doc for example in self.examples[split]]])
        names = [entry.model, entry.data, entry.task, entry.protocol, self.pooling.name]
        return digest([names, entry.features, self.validation.non_default(), splits])

    @cached_property
    def _provenance(self) -> Provenance:
        addresses, truncated = self.addresses, None
        if all("cut" in address for address in chain(*addresses.values())):
            truncated = {split: sum(address["cut"] for address in addresses[split]) for split in addresses}
        return Provenance(
            **_shared_fields(self.entry, Provenance, without=["caveats", "versions"]),
            caveats=[] if self.parts else [*self.entry.caveats, *self._overlaps_in_context()],
            datasets=self.sources,
            versions=installed_versions(),
            extracted_with=self.entry.versions,
            cut=truncated,
            rows=digest(self._rows),
            labels_file=self.labels.path if self.labels else None,
            labels_name=self.labels.name if self.labels else None,
        )

    def _overlaps_in_context(self) -> list[str]:
        """In context, two examples are the same only where the model reads the same for both."""
        if not self.entry.framing.in_context or self.validation.is_nested:
            return []
        addresses = self.addresses
        return overlaps({split: [digest(place["rows"]) for place in addresses[split]] for split in addresses})

    @property
    def _rows(self) -> dict[str, Sequence[str]]:
        return {split: items.rows for split, items in self.problem.splits.items()}

    def _key(self, description: Mapping[str, Any]) -> str:
        heads = PROTOCOLS[self.entry.protocol].heads.key()
        parts = [[description[name] for name in _FIRST_KEY], self._rows, heads]
        if self.validation.non_default():
            parts.append(self.validation.non_default())
        if self.entry.framing.non_default():
            parts.append({**self.entry.framing.non_default(), "prompt": self.entry.prompt})
        for name, declared in SETTINGS.items():
            if declared.is_keyed and declared.is_set(description.get(name)):
                parts.append([name, description[name]])
        if self.shape.reading.per_token and FIRST_TOKEN in self.entry.corrections:
            parts.append([FIRST_TOKEN])  # other tokens of the same rows are read
        return digest([*parts, *self.shape.metrics.scoring_key({"train": self.problem.splits["train"].gold})])

    def _description(self) -> dict[str, Any]:
        """The fields of an ``Experiment`` that owe nothing to its method."""
        problem, examples = self.problem, self.examples
        outlines = {
            split: list(map(self.shape.metrics.outline, examples[split], problem.splits[split].gold))
            for split in examples
        }
        gold = list(chain(*(items.gold for items in problem.splits.values())))
        roles, first_fold = self.cross_validation.roles(), self.cross_validation.outer_folds[0]
        trained_labels = self.shape.metrics.label_counts([gold[place] for place in roles["train"].tolist()])
        return {
            **_shared_fields(self.entry, ExperimentSpec),
            "pooling": self.pooling.name,
            "data_digest": digest({split: list(map(to_json, examples[split])) for split in examples}),
            "origin": self.origin,
            "eval_data": self.eval_data,
            "limit": self.limit,
            "labels": self.labels and self.labels.name,
            "label_map": self.labels.targets if self.labels and self.labels.name != UNIFIED else None,
            "where": spelled(self.where) or None,
            "shape_name": self.shape.name,
            "metric": problem.metric,
            "majority": majority(trained_labels),
            "examples": {
                "train": len(first_fold.final.train),
                **{split: len(roles[split]) for split in SCORED},
            },
            **vars(self.validation),
            **self._places(),
            "splits": outlines,
            "trainer": TRAINER_VERSION,
            "notes": self._all_notes(),
            "training_obstacle": self.training_obstacle,
        }

    def _places(self) -> dict[str, Any]:
        """The fields that say which examples the predictions are for."""
        if self.cross_validation.is_plain:
            return {}
        used, fold_of = {"train": self.cross_validation.plain.train.tolist()}, {}
        for split in SCORED:
            used[split], fold_of[split] = self.cross_validation.scored(split)
        return {
            "used": used,
            "fold_of": fold_of if self.validation.is_nested else None,
            "joined_groups": self.cross_validation.joined_groups or None,
            "folds_digest": self._folds_digest(),
        }

    def _folds_digest(self) -> str | None:
        """What tells these folds from those of a release that did not balance them or look at copies and candidates."""
        are_of_choices = self.validation.has_folds and self.shape.reading.has_candidates
        if not (self.cross_validation.is_adjusted or are_of_choices):
            return None
        return digest([[run.dev.tolist(), run.test.tolist()] for run in self.cross_validation.training_runs])

    def _all_notes(self) -> list[str]:
        notes = [] if self.parts else self._reading_notes()
        notes += outdated_notes(self.entry)
        parts_by_note: dict[str, list[str]] = {}
        for part in self.parts:
            for note in dict.fromkeys([*part._reading_notes(), *part.notes]):
                parts_by_note.setdefault(note, []).append(part.entry.data)
        notes += [f"{', '.join(names)}: {note}" for note, names in parts_by_note.items()]
        names = (self.entry.data, *(part.entry.data for part in self.parts))
        notes += dict.fromkeys(BUILT_IN[name].note for name in names if name in BUILT_IN)
        if self.entry.data != SAMPLE or self.eval_data:
            roles = self.cross_validation.roles()
            used = {split: self.examples_at(roles[split]) for split in roles}
            notes += doubts(self.shape, {**used, "train": used["train"] or list(self.labelled_examples)})
        return [*notes, *self._candidate_notes(), *self.notes]

    def _candidate_notes(self) -> list[str]:
        """The notes on answers that a probe was trained to reject, where the splits could not prevent that."""
        if not self.shape.reading.has_candidates:
            return []
        outer_folds, notes = self.cross_validation.outer_folds, []
        held_out = {
            "dev": [(run.train, run.dev) for outer_fold in outer_folds for run in outer_fold.choosing],
            "test": [(outer_fold.final.train, outer_fold.final.test) for outer_fold in outer_folds],
        }
        for split, pairs in held_out.items():
            rejected = sum(answers_seen_as_wrong(*map(self.examples_at, pair)) for pair in pairs)
            share = rejected / max(1, sum(len(scored) for _, scored in pairs))
            if share > NOTABLE_SHARE:
                notes.append(
                    f"{share:.0%} of the {split} answers occur in training only as wrong candidates. A probe "
                    f"learns to reject those, so the {split} score may be too low."
                )
        return notes

    def _reading_notes(self) -> list[str]:
        """The notes on how the model read one dataset's examples."""
        addresses = chain(*self.addresses.values())
        return [*self.entry.caveats, *context_notes(self.entry, self.all_examples, addresses)]


def _shared_fields(entry: Entry, kind: type, without: Collection[str] = ()) -> dict[str, Any]:
    """The fields of an entry that another dataclass has too."""
    names = {field.name for field in fields(kind)}.difference(without)
    return {field.name: getattr(entry, field.name) for field in fields(entry) if field.name in names}
