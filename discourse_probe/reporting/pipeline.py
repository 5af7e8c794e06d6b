"""``report``: a page, figures and tables from stored results alone."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import filterfalse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from discourse_probe.config.methods import INTERVENTION
from discourse_probe.config.options import PROBES, Options
from discourse_probe.errors import DprobeError
from discourse_probe.evidence import EVIDENCE
from discourse_probe.exhibits.charts import Chart
from discourse_probe.exhibits.palette import Palette
from discourse_probe.exhibits.sheets import Sheet, as_csv
from discourse_probe.files.atomic import check_writable
from discourse_probe.files.outputs import ReportFolder
from discourse_probe.log import counted, progress
from discourse_probe.reporting.card.opening import card_opening
from discourse_probe.reporting.contents import contents_of, in_every_section
from discourse_probe.reporting.contrast_curves import Family, families_of, is_contrast
from discourse_probe.reporting.contrast_findings import contrast_findings
from discourse_probe.reporting.edit_exhibits import all_sites, edit_exhibits, edit_finding
from discourse_probe.reporting.edit_methods import edit_sentences
from discourse_probe.reporting.edit_words import Sites, experiments_of
from discourse_probe.reporting.findings import Finding, findings_of
from discourse_probe.reporting.methods import methods_of, references_of
from discourse_probe.reporting.naming import Renamer, in_order
from discourse_probe.reporting.opening import Opening
from discourse_probe.reporting.pinning import study_of
from discourse_probe.reporting.records import Report
from discourse_probe.reporting.report_tables import all_scores
from discourse_probe.reporting.result_records import stored_results
from discourse_probe.reporting.summary.claims import Claims, claims_of
from discourse_probe.reporting.summary.figure import summary_chart
from discourse_probe.reporting.summary.opening import summary_opening
from discourse_probe.reporting.training.section import TrainingRuns
from discourse_probe.results.edit_records import EditResult
from discourse_probe.results.filters import Filters, current_matching
from discourse_probe.results.folders import ResultFolder
from discourse_probe.statistics.curves import Curve, in_metric, without_grid_members
from discourse_probe.statistics.families import stored_curves
from discourse_probe.statistics.groups import check_stored_attributes

if TYPE_CHECKING:
    from discourse_probe.reporting.page import Exhibit

_SITES = "tables/edits.csv"
_FOR_THE_PAPER = {
    "methods": "methods.tex",
    "references": "references.bib",
    "study": "study.toml",
    "preview": "preview.tex",
}


def write_report(options: Options, filters: Filters) -> Report:
    """Write the page, figures and tables of the stored results that pass the filters."""
    root, folder, display = options.results, options.out.absolute(), options.display
    folders, left_out = current_matching(root, filters, with_edits=True)
    check_stored_attributes(folders, options.probes.by)
    curves, edits = _stored(folders, options.probes.by)
    if not curves:
        raise DprobeError(
            f"{root} has no sound result. Run dprobe {folders[0].experiment.profile.command} again."
        )
    curves = in_order(curves, display.order, display.rename or {})
    check_writable(folder)

    from discourse_probe.reporting.page import PAGE, SCORES, as_html, render  # imports matplotlib

    renamer = Renamer(display.rename or {}, [curve.experiment.task for curve in curves])
    palette = Palette((curve.experiment.model for curve in curves), root)
    displayed = in_metric(curves, display.metric)
    unedited = list(filterfalse(_is_edited, curves))
    training = TrainingRuns(displayed, edits)
    final, final_edits = training.at_end(unedited), training.edits_at_end()
    families = families_of(final)
    others = [curve for curve in training.at_end(displayed) if not (is_contrast(curve) or _is_edited(curve))]
    over_training = list(training.exhibits())
    contents = [*over_training, *(item for sites in final_edits for item in edit_exhibits(sites))]
    contents += contents_of(others, palette, options, families)
    opening = card_opening(training.at_end(curves), palette, renamer)
    if not opening:
        opening = _summary_opening(claims_of(final, families, final_edits), palette, over_training, contents)
    if opening:
        contents = [*opening.items, *(item for item in contents if item is not opening.exhibit)]
        opening = opening.renamed(renamer)
    items = list(map(renamer.item, contents))
    with progress("Drawing", sum(isinstance(item, Chart) for item in items), "figures") as advance:
        exhibits, font_notices = render(items, advance)
    noted = [*(curve.notes for curve in unedited), *(sites[0].notes for sites in edits)]
    shared = [note for note in noted[0] if all(note in notes for notes in noted)]
    notes = [*left_out, *font_notices]
    output = ReportFolder(folder)
    names = {kind: output.name_for(name, is_common=True) for kind, name in _FOR_THE_PAPER.items()}
    page_name = output.name_for(PAGE)
    for index, exhibit in enumerate(exhibits):
        exhibit_files = {output.name_for(name): contents for name, contents in exhibit.files.items()}
        exhibits[index] = replace(exhibit, files=exhibit_files)
    scores = (
        {output.name_for(SCORES): all_scores([curve for curve in unedited if not curve.tuned])}
        if unedited
        else {}
    )
    scores |= {output.name_for(_SITES): all_sites(edits)} if edits else {}
    scores |= {output.name_for(name): sheet for name, sheet in training.sheets().items()}

    files = {name: contents for exhibit in exhibits for name, contents in exhibit.files.items()}
    further_methods = [*edit_sentences(final_edits), *training.method_sentences()]
    files |= _for_the_paper(displayed, further_methods, exhibits, names, options.probes.by)
    files |= {name: as_csv(sheet).encode() for name, sheet in scores.items()}
    if opening:
        opening = replace(
            opening, files={output.name_for(name): data for name, data in opening.files.items()}
        )
        files |= opening.files
    links = {name: name for name in names.values()}
    links |= {f"{sheet.title.lower()} as CSV": name for name, sheet in scores.items()}
    notices = [*map(renamer.text, shared), *notes]
    findings = _findings(training, final, families, final_edits, renamer)
    files[page_name] = as_html(
        opening, exhibits, findings, _heading(curves), _summary(curves, training.run_names()), notices, links
    )
    renamer.warn_of_unused()
    output.write(files)

    records = [_record(exhibit.item, [folder / name for name in exhibit.files]) for exhibit in exhibits]
    records += [_record(sheet, [folder / name]) for name, sheet in scores.items()]
    figures = [record for record in records if record["kind"] == "figure"]
    tables = [record for record in records if record["kind"] == "table"]
    paths = {kind: folder / name for kind, name in names.items()}
    sentences, caveats = (list(opening.sentences), list(opening.notes)) if opening else ([], [])
    return Report(
        page=folder / page_name,
        figures=figures,
        tables=tables,
        notes=notes,
        sentences=sentences,
        caveats=caveats,
        **paths,
    )


def _summary_opening(
    claims: Claims,
    palette: Palette,
    over_training: Sequence[Chart | Sheet],
    contents: Sequence[Chart | Sheet],
) -> Opening | None:
    """Where one figure cannot have all the claims, or there is a training run, the page's first figure moves up."""
    chart = None if over_training else summary_chart(claims, palette)
    chart = chart or next((item for item in contents if isinstance(item, Chart)), None)
    return summary_opening(claims, chart) if chart and claims.count else None


def _heading(curves: Sequence[Curve]) -> str:
    """The heading of the findings."""
    headings = set()
    for curve in curves:
        if curve.experiment.profile.is_trained:
            headings.add("Which layers carry each task")
        else:
            headings.add("What each model uses" if _is_edited(curve) else "How each model does on its own")
    return headings.pop() if len(headings) == 1 else "The findings in detail"


def _stored(folders: Sequence[ResultFolder], by: Sequence[str]) -> tuple[list[Curve], list[list[EditResult]]]:
    """The curves, and each intervention's sites. An intervention's curve has only its untouched answers."""
    edited = [folder for folder in folders if folder.experiment.method == INTERVENTION.name]
    edits = experiments_of(stored_results(edited, by))
    ids = {sites[0].id for sites in edits}
    curves = stored_curves([folder for folder in folders if folder not in edited], by, EVIDENCE)
    curves += stored_curves([folder for folder in edited if folder.id in ids], by, EVIDENCE)
    return sorted(curves, key=_in_reading_order), edits


def _is_edited(curve: Curve) -> bool:
    return curve.experiment.method == INTERVENTION.name


def _for_the_paper(
    curves: Sequence[Curve],
    further_methods: Sequence[str],
    exhibits: Sequence["Exhibit"],
    names: dict[str, str],
    by: Sequence[str],
) -> dict[str, bytes]:
    from discourse_probe.reporting.preview import preview_of

    methods = methods_of(without_grid_members(curves), further_methods)
    texts = {
        "methods": methods,
        "references": references_of(methods),
        "study": study_of([curve.grid[0] for curve in curves if not curve.tuned], by),
        "preview": preview_of(exhibits, names["methods"], names["references"]),
    }
    return {names[kind]: text.encode(errors="replace") for kind, text in texts.items()}


def _findings(
    training: TrainingRuns,
    curves: Sequence[Curve],
    families: Sequence[Family],
    edits: Sequence[Sites],
    renamer: Renamer,
) -> list[Finding]:
    others, findings = list(filterfalse(is_contrast, curves)), []
    other_findings = findings_of(without_grid_members(in_every_section(others)), others)
    for finding in [
        *training.findings(),
        *other_findings,
        *contrast_findings(families),
        *map(edit_finding, edits),
    ]:
        texts = {name: list(map(renamer.text, getattr(finding, name))) for name in ("sentences", "notes")}
        table = finding.table and renamer.item(finding.table)
        findings.append(Finding(renamer.text(finding.title), texts["sentences"], table, texts["notes"]))
    return findings


def _in_reading_order(curve: Curve) -> tuple[object, ...]:
    """A key that sorts by model, with numbers in their order, and then by method with the default probe first."""
    experiment = curve.experiment
    model = re.sub(r"\d+", lambda digits: digits[0].zfill(12), experiment.model)
    probe = experiment.probe != PROBES[0], experiment.probe
    return model, experiment.protocol, probe, curve.tuned, experiment.settings.get("lr") or 0, curve.signature


def _summary(curves: Sequence[Curve], run_names: Mapping[str, str]) -> str:
    """The checkpoints of a training run count as one model."""
    model_names = {curve.experiment.model for curve in curves}
    models = counted(len({run_names.get(name, name) for name in model_names}), "model")
    tasks = counted(len({curve.experiment.task for curve in curves}), "task")
    names = {dataset.name for curve in curves for dataset in curve.provenance.datasets}
    datasets = counted(len(names), "dataset")
    return f"{models}, {tasks} and {datasets}. Only dev scores choose a layer or a setting."


def _record(item: Chart | Sheet, files: Sequence[Path]) -> dict[str, Any]:
    return {
        "kind": "figure" if isinstance(item, Chart) else "table",
        "section": item.section,
        "title": item.title,
        "caption": item.whole_caption,
        "notes": list(item.notes),
        "files": [str(path) for path in files],
    }
