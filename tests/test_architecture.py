import ast
from pathlib import Path

import discourse_probe

PACKAGE = Path(discourse_probe.__file__).parent
ORDER = [
    *("errors", "log", "files", "tasks", "config", "parallel", "data", "store", "models", "results"),
    *("statistics", "extraction", "probing", "finetuning", "evidence", "prediction", "reporting"),
    *("management", "studies", "api", "cli"),
]


def imported(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_imports_run_one_way():
    for path in PACKAGE.rglob("*.py"):
        package = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        if package not in ("__init__", "__main__"):
            used = {name.split(".")[1] for name in imported(path) if name.startswith("discourse_probe.")}
            assert used & set(ORDER) <= set(ORDER[: ORDER.index(package) + 1]), path


def test_every_public_name_loads():
    for name in discourse_probe.__all__:
        assert getattr(discourse_probe, name).__name__ == name
