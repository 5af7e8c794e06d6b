"""The part of ``extract`` that needs the model: planning, encoding, and recording the outcome."""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from discourse_probe.extraction.bf16_advice import advise_bf16
from discourse_probe.extraction.dispatch import Dispatcher, sequences_of, windows_to_encode
from discourse_probe.extraction.outdated import has_checked_weights
from discourse_probe.extraction.planning import Plan, check_space, plan_all
from discourse_probe.extraction.preparation import address_of, examine
from discourse_probe.extraction.requests import Request, Work
from discourse_probe.files.atomic import check_writable
from discourse_probe.log import muted, progress
from discourse_probe.models.loading import check_weights
from discourse_probe.models.naming import with_free_model_name
from discourse_probe.parallel.resources import Resources
from discourse_probe.parallel.torch_state import running_model
from discourse_probe.store.catalog import Catalog
from discourse_probe.store.claims import exclusively
from discourse_probe.store.collector import collector_paused
from discourse_probe.store.naming import with_free_name
from discourse_probe.store.snapshots import Snapshots


def foresee(requests: Sequence[Request], cache: Path, resources: Resources) -> list[Work]:
    """What ``encode`` would do at most: sharing a context may save some of the tokens."""
    family, tokens = examine(requests[0].model, requests[0].tokenizer)
    plans = plan_all(requests, family, tokens, cache, "none")
    for plan in plans:
        plan.work.encoded = plan.examples_among({row.key for row in plan.rows})
        plan.work.tokens, plan.work.bytes = sum(map(len, sequences_of(plan.rows))), plan.bytes(family)
    first_with_spans = next((plan for plan in plans if plan.pools_spans and plan.todo), None)
    if first_with_spans:
        first_with_spans.work.tokens = sum(map(len, windows_to_encode(plans, cache)))
    advise_bf16(plans, family, resources, None)
    return [plan.work for plan in plans]


def encode(
    requests: Sequence[Request], cache: Path, resources: Resources, confirm: Callable[[str], bool] | None
) -> list[Work]:
    """Serve the requests for one model. Its weights load only if some row is not stored yet."""
    check_writable(cache)
    first, cache = requests[0], cache.absolute()
    with collector_paused():
        family, tokens = examine(first.model, first.tokenizer)
        plans = plan_all(requests, family, tokens, cache)
    with ExitStack() as stack:
        dispatcher = None
        if any(plan.todo for plan in plans):
            needed = sum(plan.bytes(family) for plan in plans)
            check_space(needed, cache)
            weights = family.weight_bytes(first.precision)
            workers = stack.enter_context(resources.for_model(weights, first.model.spec.loaded is not None))
            dispatcher = Dispatcher(plans, family, tokens, workers, cache)
            dispatcher.announce(needed)
            advise_bf16(plans, family, resources, dispatcher.seconds)
            dispatcher.ask_if_large(needed, confirm)
            advance = stack.enter_context(progress(dispatcher.name, dispatcher.tokens, "tokens"))
        if not (dispatcher and dispatcher.tokens) and not has_checked_weights(first.model, cache):
            with running_model(None):
                check_weights(first.model)
        # Spans come last, so that they find the tokens that the others have stored, and all share one pass.
        passes = [[plan] for plan in plans if not plan.pools_spans]
        for together in filter(None, [*passes, [plan for plan in plans if plan.pools_spans]]):
            start = time.perf_counter()
            for plan in together:
                _enter(plan, cache)
            if dispatcher:
                dispatcher.carry_out(together, advance)
            for plan in together:
                work = plan.work
                run = work.request.run_of(work.entry.depth)
                Catalog(cache).finish(work.entry, work.index, work.request.dataset, run, plan.features)
            timed = next((plan for plan in together if plan.todo), together[0])
            timed.work.seconds += time.perf_counter() - start
    return [plan.work for plan in plans]


def _enter(plan: Plan, cache: Path) -> None:
    """Record the work before it runs, so that older features are never taken for its own.

    Its names are settled here, under a lock, because the jobs of an array all start with the same.
    """
    work, snapshots, catalog = plan.work, Snapshots(cache), Catalog(cache)
    for example, model_input in zip(work.request.examples, plan.inputs, strict=True):
        work.index[work.entry.example_key(example)] = address_of(model_input)
    with exclusively(cache / "snapshots"):
        dataset = with_free_name(work.request.dataset, snapshots.outlines(), cache)
        with muted():
            model = with_free_model_name(work.request.model, catalog.entries())
        work.request = replace(work.request, model=model, dataset=dataset)
        work.entry = replace(work.entry, model=model.spec.name, data=dataset.name)
        snapshots.save(dataset)
        catalog.enter(work.entry, work.index)
    plan.features.prepare(work.entry.model, work.entry.features)
