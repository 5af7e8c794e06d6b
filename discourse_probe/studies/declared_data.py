"""The datasets that a study declares in ``[[dataset]]`` tables. Each is added or fetched unless the cache has it."""

from collections.abc import Sequence
from itertools import chain

from discourse_probe.config.options import Options
from discourse_probe.data.datasets import AddedDatasets
from discourse_probe.data.label_maps import label_map
from discourse_probe.log import log
from discourse_probe.management.corpora import fetch_corpora
from discourse_probe.management.datasets import add_dataset
from discourse_probe.studies.omissions import going_on
from discourse_probe.studies.records import Run
from discourse_probe.studies.study_files import Keywords


def provide(declared: Sequence[Keywords], experiments: Sequence[Options], done: Run) -> None:
    """Add or fetch those that some experiment uses. One that cannot be had is left out, with its experiments."""
    common = experiments[0]
    specs = list(chain(*((*options.data.data, *options.data.eval_data) for options in experiments)))
    used = {name for spec in specs if isinstance(spec, str) for name in (spec, *spec.split("+"))}
    for keywords in declared:
        name = keywords["name"]
        if name in used or not all(options.data.data for options in experiments):
            with going_on(done, name):
                _provide(
                    keywords, Options.parse({**keywords, "cache": common.cache}), common.action.dry_run, done
                )


def _provide(keywords: Keywords, options: Options, is_dry_run: bool, done: Run) -> None:
    name, tasks, added = keywords["name"], options.data.task, AddedDatasets(options.cache)
    has_files = any(key in keywords for key in ("path", "train", "dev", "test"))
    is_stored = bool(added.tasks(name)) and set(tasks) <= set(added.tasks(name))
    if is_dry_run and not is_stored:
        done.to_fetch += [] if name in done.to_fetch else [name]
    elif not has_files and not is_dry_run:
        labels = label_map(options.data.labels)
        fetch_corpora(
            [name], tasks, options.cache, restore_spaces=options.reading.restore_spaces, labels=labels
        )
    elif has_files and not (is_dry_run or (is_stored and "version" in keywords)):
        add_dataset(name, keywords.get("path", ()), options)
    for task in tasks if "version" in keywords else ():
        if task in added.tasks(name) and added.load(name, task).version != keywords["version"]:
            log.warning(
                f"The texts or labels of {task} on {name} are not those that this study was written from."
            )
