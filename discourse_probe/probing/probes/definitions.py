"""The definition of a user's probe: a digest that changes whenever it does, and its way to other processes.

What is installed counts by its name and version. The user's own functions and classes count by their code, their
defaults, and the values of all that they refer to. Names of files and line numbers do not count, so a notebook's
cell can be run again.
"""

import hashlib
import re
import site
import sys
import sysconfig
import uuid
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle
import numpy as np

from discourse_probe.config.methods import METHOD_PROFILES
from discourse_probe.config.options import PROBES
from discourse_probe.errors import DprobeError, first_line
from discourse_probe.files.digests import digest
from discourse_probe.log import log

_IN_EVERY_CLASS = ("__dict__", "__weakref__", "__module__", "__doc__", "__annotations__", "__firstlineno__")
_CACHES = ("_abc_impl", "__slotnames__", "__dataclass_fields__", "__dataclass_params__")


def name_for(title: str) -> str:
    """The name of a user's probe in results. It is never that of one of ours."""
    name = re.sub(r"[^\w-]", "", title.replace("<lambda>", "custom"))[:40] or "custom"
    return f"my-{name}" if name in (*PROBES, *METHOD_PROFILES) else name


def checked_name(name: object) -> str:
    """The name that a user has chosen for their probe. It becomes part of a folder's."""
    if not (isinstance(name, str) and re.fullmatch(r"\w[\w-]{0,39}", name)):
        raise DprobeError(
            f"{name!r} cannot name a probe. Use up to 40 letters, digits, hyphens and underscores."
        )
    if name.casefold() in (*PROBES, *METHOD_PROFILES):
        raise DprobeError(f"{name} is the name of one of dprobe's own methods. Give your probe another.")
    return name


class Definition:
    """A user's estimator or factory, with its digest."""

    def __init__(self, value: Any) -> None:
        self.value = value
        describer = _Describer()
        try:
            self.digest = digest(describer.describe(value))[:16]
        except (TypeError, ValueError, RuntimeError, AttributeError) as error:
            log.warning(
                f"Cannot tell whether this probe has changed ({first_line(error)}), so it is trained anew."
            )
            self.digest = uuid.uuid4().hex[:16]
        self._modules = describer.user_modules

    def __getstate__(self) -> bytes:
        """The user's modules travel whole, because a worker may lack them, or have imported an earlier version."""
        modules = self._modules - set(cloudpickle.list_registry_pickle_by_value()) - {"__main__"}
        for name in modules:
            cloudpickle.register_pickle_by_value(sys.modules[name])
        try:
            return bytes(cloudpickle.dumps((self.value, self.digest)))
        finally:
            for name in modules:
                cloudpickle.unregister_pickle_by_value(sys.modules[name])

    def __setstate__(self, state: bytes) -> None:
        (self.value, self.digest), self._modules = cloudpickle.loads(state), set()

    def check_portable(self) -> None:
        """Fail unless it can be sent to a worker."""
        try:
            self.__getstate__()
        except Exception as error:  # an object's own pickling may raise anything
            raise DprobeError(
                f"This probe cannot be sent to workers: {first_line(error)}. Give jobs=1."
            ) from error


class _Describer:
    """Turns any value into JSON that is the same for the same definition, in any process."""

    def __init__(self) -> None:
        self.user_modules: set[str] = set()
        self._within: list[int] = []

    def describe(self, value: Any) -> Any:
        if value is None or value is Ellipsis or type(value) in (bool, int, float, complex, str, bytes):
            return repr(value)
        if id(value) in self._within:
            return ["again", self._within.index(id(value))]
        self._within.append(id(value))
        try:
            return self._contents(value)
        finally:
            self._within.pop()

    def _contents(self, value: Any) -> Any:
        if type(value) in (list, tuple):
            return [type(value).__name__, *map(self.describe, value)]
        if isinstance(value, set | frozenset):
            return sorted(map(digest, map(self.describe, value)))
        if type(value) is dict:
            return ["dict", *map(self.describe, value.items())]
        if type(value).__module__.startswith("torch") and hasattr(value, "detach"):
            return [str(value.dtype), self.describe(value.detach().cpu().double().numpy())]
        if isinstance(value, np.ndarray) and value.dtype != object:
            return [value.dtype.str, value.shape, hashlib.sha256(value.tobytes()).hexdigest()]
        if isinstance(value, ModuleType):
            return self._installed(value.__name__) or value.__name__
        if isinstance(value, CodeType):
            return self.describe([value.co_code, value.co_consts, value.co_names, value.co_varnames])
        if isinstance(value, FunctionType):
            return self._function(value)
        if isinstance(value, type):
            return self._class(value)
        if isinstance(value, staticmethod | classmethod | property):
            return self.describe(value.fget if isinstance(value, property) else value.__func__)
        if isinstance(value, BuiltinFunctionType) and isinstance(value.__self__, ModuleType | None):
            return [value.__module__, value.__qualname__]
        reduced = value.__reduce_ex__(4)  # what pickle would rebuild it from
        return reduced if isinstance(reduced, str) else [self.describe(_listed(part)) for part in reduced]

    def _function(self, function: FunctionType) -> Any:
        closure = [cell.cell_contents for cell in function.__closure__ or ()]
        installed = self._installed(function.__globals__.get("__name__"))
        if installed:  # a library's decorator has the user's function in its closure
            wrapped = [value for value in closure if isinstance(value, FunctionType)]
            is_made = "<locals>" in function.__code__.co_qualname and not wrapped
            return [installed, function.__qualname__, self.describe(closure if is_made else wrapped)]
        names = sorted(_names_in(function.__code__))
        used = {name: function.__globals__[name] for name in names if name in function.__globals__}
        module_attributes = list(self._attributes([*used.values(), *closure], names, set()))
        defaults = function.__defaults__, function.__kwdefaults__
        return self.describe([function.__code__, defaults, closure, used, module_attributes])

    def _attributes(self, values: list[Any], names: list[str], seen: set[str]) -> Iterator[Any]:
        """What a function may take from the user's own modules: their attributes whose names it has."""
        imported = [sys.modules[name] for name in names if name in sys.modules and not seen]
        for module in (*values, *imported):
            if (
                isinstance(module, ModuleType)
                and module.__name__ not in seen
                and not self._installed(module.__name__)
            ):
                attributes = {name: vars(module)[name] for name in names if name in vars(module)}
                yield attributes
                yield from self._attributes(list(attributes.values()), names, {*seen, module.__name__})

    def _class(self, kind: type) -> Any:
        installed = self._installed(kind.__module__)
        if installed:
            return [installed, kind.__qualname__]
        attributes: Mapping[str, Any] = vars(kind)
        defined = {}
        for name, value in attributes.items():
            # scikit-learn adds a descriptor for each method whose metadata can be routed.
            if name not in (*_IN_EVERY_CLASS, *_CACHES) and not re.fullmatch(r"set_\w+_request", name):
                defined[name] = value
        return self.describe([kind.__qualname__, kind.__bases__, defined])

    def _installed(self, module: str | None) -> list[str] | None:
        """The name and version of an installed module's package. None for a module of the user's own."""
        loaded = sys.modules.get(module or "")
        if module is None or loaded is None:
            return None
        package = module.partition(".")[0]
        file = getattr(loaded, "__file__", None)
        in_library = file and any(Path(file).is_relative_to(folder) for folder in _library_folders())
        if package in sys.stdlib_module_names or (in_library and module != "__main__"):
            return [package, str(getattr(sys.modules.get(package), "__version__", ""))]
        self.user_modules.add(module)
        return None


def _listed(part: Any) -> Any:
    return list(part) if isinstance(part, Iterator) else part


def _names_in(code: CodeType) -> set[str]:
    inner = [_names_in(constant) for constant in code.co_consts if isinstance(constant, CodeType)]
    return set(code.co_names).union(*inner)


@cache
def _library_folders() -> list[str]:
    paths = sysconfig.get_paths()
    return [paths["purelib"], paths["platlib"], *site.getsitepackages(), site.getusersitepackages()]
