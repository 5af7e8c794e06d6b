import ast
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path

import discourse_probe

PACKAGE = Path(discourse_probe.__file__).parent
ORDER = [
    *(
        "errors",
        "log",
        "grouping",
        "files",
        "tasks",
        "config",
        "parallel",
        "data",
        "store",
        "models",
        "results",
    ),
    *(
        "statistics",
        "extraction",
        "experiments",
        "probing",
        "finetuning",
        "likelihood",
        "intervention",
        "exhibits",
        "evidence",
        "prediction",
        "reporting",
    ),
    *("management", "studies", "api", "cli"),
]


def import_statements(statements):
    """All the imports in some code, those in functions and under ``TYPE_CHECKING`` too."""
    for statement in statements:
        if isinstance(statement, ast.Import | ast.ImportFrom):
            yield statement
        for block in ("body", "orelse", "finalbody", "handlers", "cases"):
            yield from import_statements(getattr(statement, block, ()))


@cache
def import_graph():
    """The modules of dprobe that each of its modules imports."""
    paths = {}
    for path in PACKAGE.rglob("*.py"):
        parts = path.relative_to(PACKAGE.parent).with_suffix("").parts
        paths[".".join(parts).removesuffix(".__init__")] = path
    graph = {}
    for module, path in paths.items():
        imported = set()
        for statement in import_statements(ast.parse(path.read_bytes()).body):
            assert not getattr(statement, "level", 0), f"{module} has a relative import"
            for alias in statement.names:
                if isinstance(statement, ast.Import):
                    imported.add(alias.name)
                else:
                    submodule = f"{statement.module}.{alias.name}"
                    imported.add(submodule if submodule in paths else statement.module)
        graph[module] = imported & paths.keys()
    return graph


def package_of(module):
    return module.partition(".")[2].partition(".")[0]


def test_imports_run_one_way():
    for module, imported in import_graph().items():
        if package_of(module) not in ("", "__main__"):
            allowed = ORDER[: ORDER.index(package_of(module)) + 1]
            assert set(map(package_of, imported)) <= {"", *allowed}, module


def test_no_modules_import_each_other_in_a_circle():
    TopologicalSorter(import_graph()).prepare()  # its error lists a circle


def test_every_public_name_loads():
    for name in discourse_probe.__all__:
        assert getattr(discourse_probe, name).__name__ == name
