"""From a request to what its model reads. ``extract``, ``finetune`` and ``predict`` all start here."""

from collections.abc import Sequence

from discourse_probe.extraction.context_notes import context_notes
from discourse_probe.extraction.inputs import InputBuilder
from discourse_probe.extraction.requests import Request, no_such_pooling
from discourse_probe.extraction.rows import Input, SpanRow
from discourse_probe.files.versions import installed_versions
from discourse_probe.log import counted, log
from discourse_probe.models.checkpoints import Checkpoint
from discourse_probe.models.corrections import CHECKS_VERSION, precision_corrections, rotation_corrections
from discourse_probe.models.families import Family, describe
from discourse_probe.models.in_memory import patch_caveats
from discourse_probe.models.loading import load_config, load_tokenizer
from discourse_probe.models.tokenizer import Tokenizer
from discourse_probe.parallel.torch_state import running_model
from discourse_probe.store.catalog import Entry
from discourse_probe.store.features import feature_settings
from discourse_probe.tasks import shape_of
from discourse_probe.tasks.items import Address


def examine(
    model: Checkpoint, tokenizer: Checkpoint | None, one_bos: bool = True
) -> tuple[Family, Tokenizer]:
    """A model's family and tokenizer, found without loading the weights."""
    with running_model(None):
        family = describe(model, load_config(model))
        return family, Tokenizer(model.spec.name, load_tokenizer(tokenizer or model), family, one_bos)


def tokenise(request: Request, family: Family, tokens: Tokenizer) -> tuple[Entry, list[Input]]:
    dataset, protocol, pooling = request.dataset, request.protocol, request.pooling
    builder = InputBuilder(
        tokens, family, dataset.task, dataset.shape, protocol, request.max_tokens, pooling, request.framing
    )
    if pooling and pooling not in builder.poolings:
        raise no_such_pooling(pooling, tokens.name, dataset.task, protocol.name, builder.offered_poolings)
    inputs, where = builder.build(request.examples), f"{dataset.task} on {dataset.name}"
    report_losses(where, inputs)
    entry = _entry(request, builder, family, inputs)
    for note in context_notes(entry, request.examples, map(address_of, inputs)):
        log.info(f"{where}: {note}")
    return entry, inputs


def report_losses(where: str, inputs: Sequence[Input]) -> None:
    cut = sum(model_input.cut for model_input in inputs)
    empty = sum(model_input.empty for model_input in inputs)
    if cut:
        log.info(f"{where}: cut {cut:,} of {counted(len(inputs), 'example')} to the token limits.")
    if empty:
        log.warning(f"{where}: a text has no tokens in {counted(empty, 'example')}; its mean is zero.")


def address_of(model_input: Input) -> Address:
    address = Address(rows=[row.key for row in model_input.rows], cut=model_input.cut)
    if model_input.offsets is not None and model_input.tokens is not None:
        address["offsets"] = [list(span) for span in model_input.offsets]
        address["tokens"] = model_input.tokens
    if isinstance(model_input.rows[0], SpanRow):
        address["lengths"] = [end - start for row in model_input.rows for start, end in row.spans]
    if model_input.views is not None:
        address["views"] = model_input.views
    if not model_input.fits_window:
        address["exceeds_window"] = True
    return address


def _entry(request: Request, builder: InputBuilder, family: Family, inputs: Sequence[Input]) -> Entry:
    model, tokenizer = request.model, request.tokenizer
    leaks = builder.leaks(request.examples)
    states = request.protocol.states.key()
    cls_position = builder.cls_position if "cls" in builder.poolings else None
    corrections = family.corrections + precision_corrections(request.precision)
    if family.rotary_limit:
        rows = (row for model_input in inputs for row in (model_input.document or model_input).rows)
        corrections += rotation_corrections(family.rotary_limit, max(map(len, rows), default=0))
    caveats = builder.caveats(inputs, leaks)
    if model.spec.loaded is not None:
        caveats += patch_caveats(model.spec.loaded)
    reading, in_context = request.dataset.shape.reading, request.framing.in_context
    has_window = reading.texts_per_row and (in_context or reading.reads_spans(in_context))
    return Entry(
        model=model.spec.name,
        data=request.dataset.name,
        task=request.dataset.task,
        protocol=request.protocol.name,
        precision=request.precision,
        max_tokens=list(request.max_tokens),
        poolings=list(builder.poolings),
        default_pooling=builder.default_pooling,
        source=model.spec.location,
        local=model.spec.local,
        user_named=model.spec.named,
        commit=model.commit,
        tokenizer=tokenizer.commit if tokenizer else None,
        tokenizer_source=tokenizer.spec.location if tokenizer else None,
        depth=family.depth,
        encoder_depth=family.encoder_depth,
        features=feature_settings(
            model.commit, request.precision, states, builder.poolings, cls_position, model.code, corrections
        ),
        caveats=caveats,
        positions=builder.longest,
        shape_name=shape_of(request.dataset.shape.task).name,
        offered_poolings=builder.offered_poolings,
        leaks_boundaries=leaks,
        corrections=[*builder.corrections, *corrections],
        checks=CHECKS_VERSION,
        tokenizer_files=request.tokenizer_files,
        **vars(request.framing),
        prompt=builder.prompt.text if builder.prompt else None,
        window=builder.window if has_window else None,
        lowest_layer=request.lowest_layer,
        versions=installed_versions(),
    )
