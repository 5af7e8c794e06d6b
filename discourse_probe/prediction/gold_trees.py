"""Setting the gold trees that came with some documents beside the predicted ones."""

from collections.abc import Collection, Sequence

from discourse_probe.data.formats.relations import rst_dt_class
from discourse_probe.log import counted
from discourse_probe.prediction.parseval import parseval
from discourse_probe.prediction.records import Record
from discourse_probe.store.saved_probes import SavedProbe
from discourse_probe.tasks.tree import DiscourseTree


def add_gold_trees(
    records: Sequence[Record], trees: Sequence[DiscourseTree | None], saved: SavedProbe
) -> list[str]:
    """Give each record that has a gold tree its ``gold`` and its ``parseval``. Returns notes on the relations."""
    known = {label.split(" ", 1)[1] for label in saved.labels if isinstance(label, str)}
    relations = [node[3] for tree in trees if tree for node in tree.constituents if len(node) > 2]
    classes = _rst_dt_classes(relations, known)
    for record, tree in zip(records, trees, strict=True):
        if tree:
            nodes = [
                [*node[:3], *(classes.get(name, name) for name in node[3:])] for node in tree.constituents
            ]
            record["gold"] = {"units": list(tree.units), "constituents": nodes}
            record["parseval"] = parseval([record])
    notes = ["The gold relations are grouped into RST-DT's classes, as the probe's are."] if classes else []
    unknown = [relation for relation in relations if relation not in known and relation not in classes]
    if known and unknown:
        notes.append(
            f"Of {counted(len(relations), 'gold constituent')}, {len(unknown):,} cannot get the right relation, "
            f"since the probe was never trained on it. One such is {unknown[0]}."
        )
    return notes


def _rst_dt_classes(relations: Collection[str], known: Collection[str]) -> dict[str, str]:
    """The class of each fine relation, where a probe knows the class and not the relation."""
    classes = {}
    for relation in set(relations).difference(known):
        if (coarse := rst_dt_class(relation)) and coarse in known:
            classes[relation] = coarse
    return classes
