"""Find out which layers of a language model carry discourse structure.

The names in ``__all__`` are the public interface. They load on first use, so importing the package is cheap.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from discourse_probe.errors import DprobeError, IncompleteFetch

if TYPE_CHECKING:
    from discourse_probe.commands.datasets import add_data, list_data, show_data
    from discourse_probe.commands.extract import Extraction, extract
    from discourse_probe.commands.features import load_examples, load_features
    from discourse_probe.commands.fetch import fetch_data
    from discourse_probe.commands.probe import probe
    from discourse_probe.data.summary import DataSummary
    from discourse_probe.results.records import Result

__version__ = "0.1.0"
__all__ = [
    "DataSummary",
    "DprobeError",
    "Extraction",
    "IncompleteFetch",
    "Result",
    "add_data",
    "extract",
    "fetch_data",
    "list_data",
    "load_examples",
    "load_features",
    "probe",
    "show_data",
]

_MODULES = {
    "DataSummary": "data.summary",
    "Extraction": "commands.extract",
    "Result": "results.records",
    "add_data": "commands.datasets",
    "extract": "commands.extract",
    "fetch_data": "commands.fetch",
    "list_data": "commands.datasets",
    "load_examples": "commands.features",
    "load_features": "commands.features",
    "probe": "commands.probe",
    "show_data": "commands.datasets",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
