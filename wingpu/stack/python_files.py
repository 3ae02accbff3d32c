"""Reads inventories, group files and deploy files. No message quotes a line, which may hold a password."""

import ast
import difflib
import functools
import traceback
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import CodeType

from wingpu.model.errors import StackError
from wingpu.model.text import shortened
from wingpu.stack.replaced import replaced, used_names
from wingpu.stack.userfiles import read_text

MAX_PYTHON_BYTES = 16 * 2**20
_SPELLINGS = {"true": "True", "false": "False", "null": "None", "none": "None"}


def read_python(path: Path) -> tuple[str, CodeType]:
    text = read_text(path, "file", MAX_PYTHON_BYTES)
    # Such a warning quotes its line. The filter stays, since pyinfra compiles the text again.
    warnings.simplefilter("ignore", SyntaxWarning)
    # Its kind before Python 3.12.
    warnings.filterwarnings("ignore", "invalid (octal )?escape sequence", DeprecationWarning)
    try:
        return text, compile(text, str(path), "exec")
    except SyntaxError as error:
        is_path = "unicodeescape" in error.msg
        remedy = r'Write a Windows path with an r before it, as in r"C:\Users".' if is_path else "Correct it there."
        line = f", line {error.lineno}" if error.lineno else ""
        raise StackError(f"{path}{line}: SyntaxError: {error.msg}.", remedy) from None
    except (RecursionError, MemoryError, ValueError):
        raise StackError(f"{path} is too deeply nested for Python, or is not text. Check it in an editor.") from None


def failure_in(path: Path, error: Exception) -> StackError:
    """For what the file raised as it ran."""
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if Path(frame.filename) == path]
    place = f"{path}, line {lines[-1]}" if lines else str(path)
    kind = type(error).__name__
    if not isinstance(error, NameError | AttributeError):
        return StackError(f"{place}: {kind}: {error}.", "Correct it there.")
    if spelling := _SPELLINGS.get((error.name or "").lower()):
        return StackError(f'{place}: {kind}: Python does not know "{error.name}".', f"Write {spelling}.")
    # The name may be a password that lacks its quotes.
    return StackError(f"{place}: {kind}: a word there is not defined.", "Put text in quotes, or correct the name.")


@functools.cache
def is_like_stack(key: str) -> bool:
    return bool(difflib.get_close_matches(key.lower(), ["stack"], cutoff=0.79))


def _is_second_stack(name: str) -> bool:
    """Beside a real stack, a word such as "slack" or "track" is the site's own data."""
    has_its_letters = set(name.lower()[:5]) <= set("stack")
    return name != "stack" and has_its_letters and is_like_stack(name)


def lost_settings(path: Path) -> Iterator[str]:
    """What the file sets to no effect, and without a word from Python: a thing set twice, or a second stack."""
    tree = ast.parse(read_text(path, "file", MAX_PYTHON_BYTES))
    for name, first, second in replaced(tree):
        place = f"line {first} sets" if first == second else f"lines {first} and {second} set"
        yield f'{path}: {place} "{shortened(name, 60)}" twice, and only the last counts. Join the two.'
    for stray in _stray_stacks(tree):
        yield f'{path}: line {stray.lineno} sets "{stray.id}", and only "stack" counts. Join the two.'
    for line in _tables_set_to_nothing(tree):
        yield f"{path}: line {line} sets nothing, since it lacks a single =. Write it as: name = {{...}}"


def lost_host_stacks(path: Path, names: Mapping[str, object]) -> Iterator[str]:
    """For the names that an inventory has set. Of a host that is listed twice, pyinfra keeps one value of each key."""
    stacks: dict[str, object] = {}
    for host, data in _hosts_with_stacks(names):
        place = f"{path}: {shortened(host, 60)}"
        if stacks.setdefault(host, data["stack"]) != data["stack"]:
            yield f"{place} is listed with two different stacks, and only one counts. Join the two."
        for key in (key for key in data if _is_second_stack(str(key))):
            yield f'{place} has "{key}", and only "stack" counts. Join the two.'


def _hosts_with_stacks(names: Mapping[str, object]) -> Iterator[tuple[str, dict[object, object]]]:
    for group in (value for name, value in names.items() if not name.startswith("_")):
        hosts = group[0] if isinstance(group, tuple) and group else group
        for entry in hosts if isinstance(hosts, list | tuple) else ():
            match entry:
                case (str(host), dict(data)) if "stack" in data:
                    yield host, data


def _stray_stacks(tree: ast.Module) -> list[ast.Name]:
    """Those beside the real one that have nearly its name, and that nothing uses."""
    names = [node for node in ast.walk(tree) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)]
    used = used_names(tree)
    has_stack = any(name.id == "stack" for name in names)
    return [name for name in names if has_stack and _is_second_stack(name.id) and name.id not in used]


def _tables_set_to_nothing(tree: ast.Module) -> Iterator[int]:
    """The lines such as `stack: {...}` and `stack == {...}`."""
    for statement in tree.body:
        match statement:
            case ast.AnnAssign(annotation=ast.Dict(), value=None) | ast.Expr(value=ast.Dict() | ast.Compare()):
                yield statement.lineno
