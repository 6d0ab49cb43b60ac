"""Imports run one way, as docs/architecture.md says."""

import ast
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[1] / "src" / "priorbounds"
LAYERS = [
    "_core _types _lazy _extras _progress errors",
    "_checks _threads",
    "results asymptotic families",
    "points butterflies",
    "measures bounds plots",
    "integrate draws decisions arrays elicitation",
    "sampling",
    "model windows",
    "interval mass covering",
    "sources study",
    "command __init__",
    "__main__",
]
HEIGHT = {name: height for height, layer in enumerate(LAYERS) for name in layer.split()}


def imported(node):
    if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
        return
    if isinstance(node, ast.ImportFrom) and (parts := node.module.split("."))[0] == "priorbounds":
        yield from parts[1:2] or [alias.name for alias in node.names]
    for child in ast.iter_child_nodes(node):
        yield from imported(child)


@pytest.mark.parametrize("part", HEIGHT)
def test_a_part_imports_only_from_lower_layers(part):
    files = [*SOURCE.glob(f"{part}.py"), *SOURCE.glob(f"{part}/*.py")]
    used = {name for file in files for name in imported(ast.parse(file.read_text()))}
    assert files
    assert not [name for name in used - {part} if HEIGHT[name] >= HEIGHT[part]]


def test_every_part_has_a_layer():
    assert {
        file.relative_to(SOURCE).with_suffix("").parts[0] for file in SOURCE.rglob("*.py")
    } == set(HEIGHT)
