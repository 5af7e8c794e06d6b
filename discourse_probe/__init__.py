"""Study discourse in language models: what can be read from them, what they prefer, and what they use.

The names in ``__all__`` are the public interface. Importing them loads no NumPy, torch or transformers.
"""

from discourse_probe.api.cache import list_cache, remove_cached, verify_cache
from discourse_probe.api.data import add_data, fetch_data, list_data, register_task, remove_data, show_data
from discourse_probe.api.features import fitted_estimator, load_examples, load_features
from discourse_probe.api.intervention import intervene
from discourse_probe.api.likelihood import score, surprisal
from discourse_probe.api.prediction import predict, write_html, write_rs3
from discourse_probe.api.results import (
    compare,
    list_errors,
    list_results,
    load_results,
    published_scores,
    remove_results,
    report,
)
from discourse_probe.api.stages import extract, finetune, probe, run
from discourse_probe.data.records import DataSummary
from discourse_probe.errors import DprobeError, IncompleteFetch
from discourse_probe.extraction.records import Extraction
from discourse_probe.files.versions import VERSION
from discourse_probe.reporting.frames import to_pandas
from discourse_probe.reporting.notebook import Errors, Results, plot
from discourse_probe.reporting.records import Report
from discourse_probe.results.edit_records import EditResult
from discourse_probe.results.records import Comparison, Result
from discourse_probe.studies.records import Run

__version__ = VERSION

__all__ = [
    "Comparison",
    "DataSummary",
    "DprobeError",
    "EditResult",
    "Errors",
    "Extraction",
    "IncompleteFetch",
    "Report",
    "Result",
    "Results",
    "Run",
    "add_data",
    "compare",
    "extract",
    "fetch_data",
    "finetune",
    "fitted_estimator",
    "intervene",
    "list_cache",
    "list_data",
    "list_errors",
    "list_results",
    "load_examples",
    "load_features",
    "load_results",
    "plot",
    "predict",
    "probe",
    "published_scores",
    "register_task",
    "remove_cached",
    "remove_data",
    "remove_results",
    "report",
    "run",
    "score",
    "show_data",
    "surprisal",
    "to_pandas",
    "verify_cache",
    "write_html",
    "write_rs3",
]
