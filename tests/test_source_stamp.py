"""The quick search for imports, against Python's own parser."""

import ast
from pathlib import Path

import plainbayes
from plainbayes.compiling import sources_of

PACKAGE = Path(plainbayes.__file__).parent
FILES = {
    ".".join(path.relative_to(PACKAGE.parent).parts)[:-3].removesuffix(".__init__"): str(path)
    for path in PACKAGE.rglob("*.py")
}


def global_imports(node):
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Import):
            yield from (alias.name for alias in child.names)
        elif isinstance(child, ast.ImportFrom):
            assert not child.level, "relative imports are not followed"
            names = (f"{child.module}.{alias.name}" for alias in child.names)
            yield from (name if name in FILES else child.module for name in names)
        elif isinstance(child, ast.stmt | ast.ExceptHandler) and not isinstance(
            child, ast.FunctionDef
        ):
            is_for_types = isinstance(child, ast.If) and ast.unparse(child.test) == "TYPE_CHECKING"
            yield from () if is_for_types else global_imports(child)


def test_a_stamp_covers_every_module_that_a_kernel_can_see():
    with_kernels = [
        path for path in FILES.values() if b"compiling import" in Path(path).read_bytes()
    ]
    assert len(with_kernels) > 10
    for path in set().union(*map(sources_of, with_kernels)):
        names = global_imports(ast.parse(Path(path).read_bytes()))
        assert {FILES[name] for name in names if name in FILES} <= sources_of(path), path
