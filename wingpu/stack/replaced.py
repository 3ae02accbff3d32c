"""Finds what a Python file sets, and then replaces before anything has used it."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass

# Methods of tables and lists. A call whose result is thrown away passes nothing on.
_CHANGES = {"update", "setdefault", "pop", "append", "extend", "insert", "remove"}


@dataclass
class _Setting:
    line: int
    keys: dict[object, "_Setting"]
    # It may be a part of something else, as after `env = stack["envs"]["a"]`, so a change to it is not lost with it.
    is_shared: bool = False


def replaced(tree: ast.Module) -> Iterator[tuple[str, int, int]]:
    """Each such name or key, with the line that set it and the line that replaced it."""
    unused: dict[object, _Setting] = {}
    for statement in tree.body:
        writes = list(_writes(statement))
        _forget_used(unused, statement, {path[0] for path, _ in writes if len(path) > 1})
        for path, value in writes:
            table = unused
            for key in path[:-1]:
                table = table[key].keys if key in table else {}
            if path[-1] in table:
                yield str(path[-1]), table[path[-1]].line, statement.lineno
            table[path[-1]] = _setting(statement.lineno, value)
    yield from _keys_given_twice(tree)


def used_names(tree: ast.AST) -> set[str]:
    """Those whose value goes somewhere. To change a table in place, or to print it, is no use of it."""
    idle: set[ast.AST] = {*_changed_in_place(tree)}
    for node in ast.walk(tree):
        match node:
            case ast.Call(func=ast.Name(id="print")):
                idle.update(ast.walk(node))
    names = (node for node in ast.walk(tree) if isinstance(node, ast.Name) and node not in idle)
    return {name.id for name in names if not isinstance(name.ctx, ast.Store)}


def _forget_used(unused: dict[object, _Setting], statement: ast.stmt, written: set[object]) -> None:
    used, changed = used_names(statement), {name.id for name in _changed_in_place(statement)}
    is_one_change = isinstance(statement, ast.Assign | ast.AugAssign | ast.Expr)
    for name in (name for name in used | changed if name in unused):
        if unused[name].is_shared or (name in used and not (name in changed and is_one_change)):
            del unused[name]
        elif name in used or name not in written:
            unused[name].keys.clear()


def _changed_in_place(tree: ast.AST) -> Iterator[ast.Name]:
    for node in ast.walk(tree):
        match node:
            case ast.Subscript(value=part, ctx=ast.Store() | ast.Del()) | ast.AugAssign(target=part):
                pass
            case ast.Expr(value=ast.Call(func=ast.Attribute(value=part, attr=method))) if method in _CHANGES:
                pass
            case _:
                continue
        while isinstance(part, ast.Subscript | ast.Attribute | ast.Call):
            part = part.func if isinstance(part, ast.Call) else part.value
        if isinstance(part, ast.Name):
            yield part


def _writes(statement: ast.stmt) -> Iterator[tuple[list[object], ast.expr]]:
    """Each name, with the keys under it, that the statement gives a new value."""
    match statement:
        case ast.Assign(targets=[target], value=value) | ast.AnnAssign(target=target, value=ast.expr() as value):
            if path := _path(target):
                yield path, value
        case (
            ast.AugAssign(target=target, op=ast.BitOr(), value=value)
            | ast.Expr(value=ast.Call(func=ast.Attribute(value=target, attr="update")) as value)
        ) if path := _path(target):
            yield from (([*path, key], inner) for key, inner in _entries(value).items())


def _path(target: ast.expr) -> list[object]:
    keys: list[object] = []
    while isinstance(target, ast.Subscript) and isinstance(target.slice, ast.Constant):
        keys.append(target.slice.value)
        target = target.value
    return [target.id, *reversed(keys)] if isinstance(target, ast.Name) else []


def _entries(value: ast.expr) -> dict[object, ast.expr]:
    match value:
        case ast.Dict(keys=keys, values=values):
            return {key.value: inner for key, inner in zip(keys, values, strict=True) if isinstance(key, ast.Constant)}
        case ast.Call(func=ast.Name(id="dict") | ast.Attribute(attr="update"), args=args, keywords=keywords):
            named: dict[object, ast.expr] = {word.arg: word.value for word in keywords if word.arg}
            return _entries(args[0]) | named if args else named
    return {}


def _setting(line: int, value: ast.expr) -> _Setting:
    keys = {key: _setting(inner.lineno, inner) for key, inner in _entries(value).items() if not _is_empty(inner)}
    is_method_call = isinstance(value, ast.Call) and isinstance(value.func, ast.Attribute)
    return _Setting(line, keys, is_method_call or isinstance(value, ast.Name | ast.Subscript | ast.Attribute))


def _is_empty(value: ast.expr) -> bool:
    return (isinstance(value, ast.Dict) and not value.keys) or (isinstance(value, ast.List) and not value.elts)


def _keys_given_twice(tree: ast.Module) -> Iterator[tuple[str, int, int]]:
    for table in (node for node in ast.walk(tree) if isinstance(node, ast.Dict)):
        lines: dict[object, int] = {}
        for key in (key for key in table.keys if isinstance(key, ast.Constant)):
            if key.value in lines:
                yield str(key.value), lines[key.value], key.lineno
            lines[key.value] = key.lineno
