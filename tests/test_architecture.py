import ast
from pathlib import Path

import discourse_probe

PACKAGE = Path(discourse_probe.__file__).parent
ORDER = ["data", "extraction", "store", "probing", "results", "reporting", "commands", "cli"]


def imported(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_imports_run_one_way():
    for path in PACKAGE.rglob("*.py"):
        own = path.relative_to(PACKAGE).parts[0]
        if own in ("__init__.py", "__main__.py"):
            continue
        used = {name.split(".")[1] for name in imported(path) if name.startswith("discourse_probe.")}
        allowed = set(ORDER[: ORDER.index(own) + 1]) if own in ORDER else set()
        if own not in ("extraction", "commands"):
            allowed.discard("extraction")
        assert used & set(ORDER) <= allowed, path


def test_every_public_name_loads():
    for name in discourse_probe.__all__:
        assert getattr(discourse_probe, name).__name__ == name
