"""Each folder may import only those before it."""

import ast

import pytest

ORDER = ["core", "tables", "backends", "fitting", "verify", "bench", "teach", "report", "cli"]


def imports(file, root):
    """Yield the top-level folder or package behind each import in a file."""
    package = file.relative_to(root).parent.parts
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) + 1 - node.level] if node.level else ()
            yield (*base, *(node.module or node.names[0].name).split("."))[0]


@pytest.mark.parametrize("folder", ORDER)
def test_imports_point_one_way(root, folder):
    forbidden = {"trigrad", *ORDER[ORDER.index(folder) + 1 :]}
    if folder == "backends":
        forbidden.add("tables")
    if folder in ("core", "tables"):
        forbidden |= {"torch", "jax"}
    files = [file for file in (root / folder).rglob("*.py") if "suites" not in file.parts]
    found = {
        (file.name, name) for file in files for name in imports(file, root) if name in forbidden
    }
    assert found == ({("display.py", "report")} if folder == "core" else set())
