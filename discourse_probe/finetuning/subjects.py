"""What ``finetune`` trains and tests on: subjects, with the rows that their addresses name."""

from itertools import islice

from discourse_probe.config.options import Options
from discourse_probe.data.datasets import Dataset
from discourse_probe.experiments.subject import Subject
from discourse_probe.experiments.uncached import UncachedSubjects
from discourse_probe.extraction.pipeline import BySource, request_for
from discourse_probe.extraction.preparation import address_of, tokenise
from discourse_probe.extraction.rows import Row
from discourse_probe.models.checkpoints import ModelSpec
from discourse_probe.results.provenance import DataSource


class TokenisedSubjects(UncachedSubjects):
    def __init__(self, spec: ModelSpec, options: Options, targets: BySource) -> None:
        super().__init__(spec, options, targets)
        self.rows: dict[str, Row] = {}

    def _new_subject(self, dataset: Dataset) -> Subject:
        request = request_for(self.model, self._tokenizer, dataset, "fp32", self._options)
        entry, inputs = tokenise(request, self.family, self.tokens)
        self.rows.update((row.key, row) for model_input in inputs for row in model_input.rows)
        examples, in_order = dataset.limited(request.limit), map(address_of, inputs)
        return Subject.of(
            entry,
            dataset,
            request.limit,
            request.pooling or entry.default_pooling,
            layers=request.layers_of(self.family.depth),
            addresses={split: list(islice(in_order, len(examples[split]))) for split in examples},
            sources=[DataSource.of(dataset, request.limit, self._options.cache)],
        )
