"""The first part of a shape: how a row becomes an example, and which of its texts a model reads."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from discourse_probe.tasks.attributes import stored_attributes, with_attributes
from discourse_probe.tasks.examples import Attributes, Example, Splits, as_lists, placed, to_json
from discourse_probe.tasks.fields import Malformed, Row, checked_label
from discourse_probe.tasks.items import Address
from discourse_probe.tasks.places import DocumentText, Place, place_of_pieces
from discourse_probe.tasks.spacing import run_on


class Reader(ABC):
    fields: tuple[str, ...]
    """The keys of a row. The last has the answer."""
    list_fields: tuple[str, ...] = ()
    span_fields: tuple[str, ...] = ()
    """Where examples can have a place in a document: the key of each text's span in a user's file."""
    placeholders: tuple[str, ...] = ()
    """What a template calls each text of a row, where it can have one."""
    max_tokens: tuple[int, ...] = (512,)
    """The token limit of each text, unless the protocol has another for the task."""
    texts_per_row: int | None = None
    """Where each row is one item, its number of texts. Otherwise each text or token is an item."""
    pooling = "mean"
    takes_other_poolings = True
    per_token = False
    """Whether an example's one text is read in windows, and every token is stored."""
    is_document = False
    is_regression = False
    has_candidates = False
    """Whether a text can be the answer of one example and a wrong candidate of another."""
    reads_words = False
    """Whether each word is read at its first token."""
    is_trained_on = True
    """False where all the examples are for testing, and only a model's own likelihood answers them."""

    def parse(self, row: Row) -> Example:
        """Make an example of one row, or raise ``Malformed``."""
        for name in self.fields:
            if row.get(name) is None:
                raise Malformed(f'"{name}" is missing. A row needs {", ".join(self.fields)}')
        doc = None if row.get("doc") in (None, "") else checked_label(row["doc"], "doc")
        return self._example(row, doc)

    def parse_stored(self, row: Row, documents: Mapping[str, DocumentText]) -> Example:
        """Parse a row that dprobe has stored, with its attributes and its place in one of the ``documents``."""
        example = with_attributes(self.parse(row), stored_attributes(row))
        if self.span_fields and documents and row.get("place"):
            return placed(example, Place.from_json(row["place"], documents, len(self.span_fields)))
        return example

    @abstractmethod
    def _example(self, row: Row, doc: str | None) -> Example:
        """The example of a row that has every field."""

    def answer(self, example: Any, address: Address) -> Any:
        """An example's right answer, as a JSON value in the form of a prediction."""
        return as_lists(getattr(example, self.fields[-1]))

    def row_of(self, example: Any) -> dict[str, Any]:
        """An example as a user's file would have it."""
        return to_json(example)

    def brief_row_of(self, example: Any) -> dict[str, Any]:
        """An example as it is shown or written out, where many may share one long text."""
        return self.row_of(example)

    @property
    def shown_fields(self) -> Sequence[str]:
        """The keys of a brief row that show what is asked."""
        return self.fields[:-1]

    def shape_name_for(self, examples: Iterable[Any]) -> str | None:
        """The shape that a dataset of these examples takes, if another than its task's. It may raise ``Malformed``."""
        return None

    def attributes_in(self, address: Address) -> Attributes:
        """The attributes of an example that follow from how a model read it."""
        return {}

    def stand_in_answer(self, row: Row) -> object:
        """A valid answer for a row that comes without one, to be predicted."""
        return 0

    def obstacle(self, train: Sequence[Any]) -> str | None:
        """Why nothing can be learned from these training examples, if nothing can."""
        return None

    def doubts(self, splits: Splits) -> list[str]:
        """What a reader of the scores should know about the data."""
        return []

    def categories(self, example: Any) -> Sequence[str]:
        """What a dataset's summary counts of an example."""
        return tuple(example.classes)

    def sequences(self, example: Any, running_text: bool) -> list[list[str]]:
        """The texts of each of an example's rows."""
        return [list(example.texts)]

    def reads_spans(self, in_context: bool) -> bool:
        """Whether the features are those of spans, from a pass over their whole document."""
        return in_context and bool(self.span_fields)

    def place_of(self, example: Any) -> Place:
        """An example's spans in its document. An example without a place is a document of its own."""
        return example.place or place_of_pieces(run_on([text.strip() for text in example.texts]))
