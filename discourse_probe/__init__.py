"""Find out which layers of a language model carry discourse structure.

The names in ``__all__`` are the public interface. They load on first use, so importing the package is cheap.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from discourse_probe.errors import DprobeError, IncompleteFetch

if TYPE_CHECKING:
    from discourse_probe.commands.cache import list_cache, verify_cache
    from discourse_probe.commands.compare import compare
    from discourse_probe.commands.datasets import add_data, list_data, show_data
    from discourse_probe.commands.extract import Extraction, extract
    from discourse_probe.commands.features import load_examples, load_features
    from discourse_probe.commands.fetch import fetch_data
    from discourse_probe.commands.finetune import finetune
    from discourse_probe.commands.predict import predict
    from discourse_probe.commands.probe import probe
    from discourse_probe.commands.removal import remove_cached
    from discourse_probe.commands.report import Report, report
    from discourse_probe.commands.run import Run, run
    from discourse_probe.data.summary import DataSummary
    from discourse_probe.reporting.notebook import Results, plot
    from discourse_probe.reporting.published import published_scores
    from discourse_probe.results.frames import to_pandas
    from discourse_probe.results.records import Comparison, Result

__version__ = "0.1.0"
__all__ = [
    "Comparison",
    "DataSummary",
    "DprobeError",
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
    "list_cache",
    "list_data",
    "load_examples",
    "load_features",
    "plot",
    "predict",
    "probe",
    "published_scores",
    "remove_cached",
    "report",
    "run",
    "show_data",
    "to_pandas",
    "verify_cache",
]

_MODULES = {
    "Comparison": "results.records",
    "DataSummary": "data.summary",
    "Extraction": "commands.extract",
    "Report": "commands.report",
    "Result": "results.records",
    "Results": "reporting.notebook",
    "Run": "commands.run",
    "add_data": "commands.datasets",
    "compare": "commands.compare",
    "extract": "commands.extract",
    "fetch_data": "commands.fetch",
    "finetune": "commands.finetune",
    "list_cache": "commands.cache",
    "list_data": "commands.datasets",
    "load_examples": "commands.features",
    "load_features": "commands.features",
    "plot": "reporting.notebook",
    "predict": "commands.predict",
    "probe": "commands.probe",
    "published_scores": "reporting.published",
    "remove_cached": "commands.removal",
    "report": "commands.report",
    "run": "commands.run",
    "show_data": "commands.datasets",
    "to_pandas": "results.frames",
    "verify_cache": "commands.cache",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
