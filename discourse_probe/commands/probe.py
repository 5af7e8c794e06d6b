"""``probe``: train the probes that have no stored result yet."""

import math
from pathlib import Path

from discourse_probe import options
from discourse_probe.commands.queries import Query
from discourse_probe.commands.selection import Selection, find_entries, note_narrowing, select
from discourse_probe.data.adequacy import doubts, obstacle
from discourse_probe.data.datasets import SAMPLE
from discourse_probe.data.sample import DEMONSTRATION
from discourse_probe.devices import resolve_device
from discourse_probe.errors import DprobeError
from discourse_probe.notices import counted, log, progress
from discourse_probe.options import Names, Numbers, PathLike
from discourse_probe.probing.problems import PROBLEMS
from discourse_probe.probing.settings import Overrides
from discourse_probe.probing.sweep import Job, sweep
from discourse_probe.protocols import PROTOCOLS
from discourse_probe.results.folders import Experiment, ResultFolder
from discourse_probe.results.records import Result
from discourse_probe.storage import check_writable
from discourse_probe.tasks import TASKS


def probe(
    model: Names | None = None,
    *,
    data: Names | None = None,
    task: Names | None = None,
    lang: str | None = None,
    protocol: str | None = None,
    precision: str | None = None,
    max_tokens: Numbers | None = None,
    layers: Numbers | None = None,
    all_layers: bool = False,
    pooling: str | None = None,
    probe: str = "linear",
    hidden: int | None = None,
    seeds: int = 3,
    lr: float | None = None,
    epochs: int | None = None,
    batch_size: int | None = None,
    patience: int | None = None,
    dropout: float | None = None,
    limit: int | None = None,
    device: str | None = None,
    jobs: int | None = None,
    cache: PathLike | None = None,
    results: PathLike | None = None,
) -> list[Result]:
    """Train a probe for each layer and seed on cached features, and store the results.

    The keywords are the options of ``dprobe probe``. A result that is already stored is returned as it is.
    """
    overrides = Overrides(probe, hidden, lr, epochs, batch_size, patience, dropout)
    options.check_counts(seeds=seeds, jobs=jobs)
    device = device and resolve_device(device)
    query = Query(
        cache=options.cache_folder(cache),
        models=options.names(model),
        data=options.names(data),
        tasks=options.names(task),
        protocol=protocol,
        precision=precision,
        max_tokens=max_tokens,
        pooling=pooling,
        layers=options.parse_layers(layers, all_layers),
        limit=limit,
        lang=lang,
    )
    root = options.results_folder(results)
    folders, todo = [], []
    found: dict[tuple[int, int, int], Result] = {}
    for number, selection in enumerate(_learnable(query)):
        experiment = _experiment(selection, overrides)
        folders.append(ResultFolder(root, experiment))
        missing = []
        for layer in selection.layers:
            for seed in range(1, seeds + 1):
                if stored := folders[-1].load(layer, seed):
                    found[number, layer, seed] = stored
                else:
                    missing.append((layer, seed))
        todo.append(_job(query.cache, selection, experiment, missing))

    if found:
        log.info(f"Reusing {counted(len(found), 'stored result')}.")
    if total := sum(len(job.probes) for job in todo):
        check_writable(root)
        with progress("Training", total, "probes") as advance:
            for number, outcomes in sweep(todo, resolve_device(device), jobs):
                for outcome in outcomes:
                    found[number, outcome.layer, outcome.seed] = folders[number].save(outcome)
                advance(len(outcomes))
        log.info(f"Trained {counted(total, 'probe')}. The results are in {root}.")
    if diverged := sum(math.isnan(result.dev) for result in found.values()):
        log.warning(f"{counted(diverged, 'probe')} diverged and got no score. Try a lower --lr.")
    return [found[key] for key in sorted(found)]


def _learnable(query: Query) -> list[Selection]:
    """The selections. Data that cannot be learned from is an error if it was asked for, or is all there is."""
    selections, refusals = [], []
    for entry, dataset in find_entries(query):
        selection = select(entry, dataset, query)
        if why := obstacle(selection.examples):
            refusals.append(f"{entry.task} on {entry.data} cannot be probed: {why}.")
        else:
            selections.append(selection)
    if refusals and (not selections or (query.data and query.tasks)):
        raise DprobeError(refusals[0])
    for refusal in dict.fromkeys(refusals):
        log.warning(refusal)
    note_narrowing(selections, query)
    return selections


def _experiment(selection: Selection, overrides: Overrides) -> Experiment:
    entry = selection.entry
    protocol, task = PROTOCOLS[entry.protocol], TASKS[entry.task]
    problem = PROBLEMS[task.shape](selection.examples, selection.addresses, selection.pooling, protocol.heads)
    if not len(problem.splits["train"]):
        raise DprobeError(f"{entry.task} on {entry.data} cannot be probed: no training text has 2 tokens.")
    settings = overrides.applied_to(protocol.recipe(task), len(problem.batch_bounds()) - 1)
    notes = [DEMONSTRATION] if entry.data == SAMPLE else doubts(selection.examples)
    return Experiment(
        entry,
        selection.pooling,
        selection.limit,
        selection.examples,
        problem,
        settings,
        [*entry.caveats, *notes],
    )


def _job(cache: Path, selection: Selection, experiment: Experiment, probes: list[tuple[int, int]]) -> Job:
    row = experiment.problem.splits["train"].rows[0]
    widths = {layer: selection.features.width(row, layer, selection.pooling) for layer in dict(probes)}
    return Job(
        cache.absolute(),
        selection.entry.features,
        selection.pooling,
        experiment.problem,
        experiment.settings,
        widths,
        probes,
    )
