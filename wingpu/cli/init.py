"""`wingpu init`"""

from importlib.resources import files
from pathlib import Path

import click

from wingpu.errors import WingpuError
from wingpu.userfiles import write_text

_OWN_FILES = {
    "deploy.py": "deploy.py.txt",
    "operations/__init__.py": "operations.py.txt",
    "tests/acceptance/test_site.py": "test_site.py.txt",
    "tests/acceptance/conftest.py": "conftest.py.txt",
    "enable-winrm.ps1": "enable-winrm.ps1",
    "templates/README.txt": "templates.txt",
    ".gitignore": "gitignore.txt",
}


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
def init(folder: Path) -> None:
    """Start a fleet project in FOLDER, with an inventory, example stacks and deploy.py."""
    project = files("wingpu.templates").joinpath("project")
    texts = {name: project.joinpath(source).read_text("utf-8") for name, source in _OWN_FILES.items()}
    for name in ("inventory", "group_data"):
        examples = Path(str(files("wingpu.templates"))).parent / name
        texts |= {f"{name}/{path.name}": path.read_text("utf-8") for path in examples.glob("*.py")}
    if taken := sorted(name for name in texts if (folder / name).exists() and name != ".gitignore"):
        raise WingpuError(f"{folder} already has {', '.join(taken)}, so nothing was written. Name a new folder.")
    for name, text in texts.items():
        if not (folder / name).exists():
            write_text(folder / name, text)
    click.echo(
        f"Made {folder}. There, name your hosts in inventory/lab.py, and run: wingpu survey inventory/lab.py", err=True
    )
