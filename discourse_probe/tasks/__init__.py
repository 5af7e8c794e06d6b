"""The tasks. Each is a name for a shape of example, and each shape is a module of this package."""

import re
from collections.abc import Iterable
from importlib import import_module
from typing import TYPE_CHECKING

from discourse_probe.errors import DprobeError, unknown

if TYPE_CHECKING:
    from discourse_probe.tasks.shape import Shape

SPLITS = ("train", "dev", "test")
CONTRAST = "contrast"

BUILT_IN_TASKS = {
    "nsp": "choice",
    "ordering": "order",
    "connective": "pair",
    "nuclearity": "pair",
    "relation": "pair",
    "segmentation": "units",
    "cloze": "choice",
    "infstat": "span",
    "entity-type": "span",
    "coreference": "link",
    "bridging": "link",
    "attachment": "link",
    "pair": "pair",
    "choice": "choice",
    "text": "text",
    "span": "span",
    "link": "link",
    "tags": "tags",
    "tree": "tree",
    CONTRAST: CONTRAST,
}
"""Each task's shape, in the order in which tasks are listed."""
TASKS = dict(BUILT_IN_TASKS)
"""The built-in tasks, and those that this process has registered."""

SHAPES = tuple(dict.fromkeys(TASKS.values()))
_REGRESSION_SHAPES = ("text_regression", "pair_regression", "span_regression", "span_pair_regression")
_VARIANTS = ("order_choice", "span_pair")
"""The shapes that no task has, and that a method or a dataset's examples put in the place of another."""


def get_shape(name: str) -> "Shape":
    """The shape of that name. Its module loads only now, because it needs NumPy."""
    if not is_shape(name):
        raise unknown("shape", name, SHAPES)
    module = import_module(f"{__name__}.{name.removesuffix('_regression')}")
    shape: Shape = module.REGRESSION_SHAPE if name in _REGRESSION_SHAPES else module.SHAPE
    return shape


def is_shape(name: str | None) -> bool:
    return name in (*SHAPES, *_REGRESSION_SHAPES, *_VARIANTS)


def shape_of(task: str, shape_name: str | None = None) -> "Shape":
    """A task's shape. ``shape_name`` is the one that was stored with its data, if any was."""
    if shape_name is None:
        check_tasks([task])
    return get_shape(shape_name or TASKS[task])


def check_tasks(names: Iterable[str], stored: Iterable[str] = ()) -> None:
    """Fail for a name that is neither a task nor among the ``stored`` ones, which another program registered."""
    unregistered = [name for name in names if name not in TASKS]
    known = dict.fromkeys([*TASKS, *stored]) if unregistered else {}
    for name in unregistered:
        if name not in known:
            raise unknown("task", name, known)


def task_order(name: str) -> tuple[int, str]:
    """A key that sorts the paper's tasks first, in its order."""
    return list(TASKS).index(name) if name in TASKS else len(TASKS), name


def add_task(name: str, shape: str) -> None:
    if shape not in SHAPES:
        raise unknown("shape", shape, SHAPES)
    if not isinstance(name, str) or not re.fullmatch(r"[a-zA-Z0-9][\w-]{0,47}", name, re.ASCII):
        raise DprobeError(f"{name!r} cannot name a task. Use up to 48 letters, digits, _ and -")
    if TASKS.setdefault(name, shape) != shape:
        raise DprobeError(f"{name} is already a task, of the shape {TASKS[name]}. Choose another name.")
