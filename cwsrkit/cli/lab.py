"""Copy the tutorials to a folder, and open them in JupyterLab.

A file that is already there is kept as it is. What follows -- goes to JupyterLab.
"""

from __future__ import annotations

import argparse
from pathlib import Path

import cwsrkit as ck
from cwsrkit.cli.messages import tell
from cwsrkit.experiment.extras import imported

EXAMPLES = """\
cwsrkit lab
cwsrkit lab ~/course --copy-only
cwsrkit lab -- --no-browser --port 8899"""


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder", nargs="?", default="cwsrkit-tutorials", metavar="FOLDER", help="by default, %(default)s"
    )
    parser.add_argument("--copy-only", action="store_true", help="do not open JupyterLab")


def tutorials() -> Path:
    """A wheel has them inside the package, and a checkout beside it."""
    package = Path(ck.__file__).parent
    return package / "tutorials" if (package / "tutorials").is_dir() else package.parent / "tutorials"


def _copied(source: Path, target: Path) -> bool:
    contents = source.read_bytes()
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        with target.open("xb") as file:
            file.write(contents)
    except FileExistsError:
        return False
    return True


def launch(arguments: list[str]) -> None:
    imported("jupyterlab.labapp", "lab", "opening the tutorials").LabApp.launch_instance(arguments)


def execute(options: argparse.Namespace) -> None:
    source, folder = tutorials(), Path(options.folder).expanduser().resolve()
    names = sorted(file.relative_to(source) for file in source.rglob("*") if file.is_file())
    names = [name for name in names if not any(part.startswith((".", "__")) for part in name.parts)]
    notebooks = [name for name in names if name.suffix == ".ipynb"]
    if not notebooks:
        raise ck.Error(f"there are no tutorials in {source}. Install cwsrkit again.")
    if folder.is_file():
        raise ck.Error(f"{options.folder!r} is a file. Name a folder for the tutorials.")
    copied = sum(_copied(source / name, folder / name) for name in names)
    kept = f", and kept the {len(names) - copied} already there" if copied < len(names) else ""
    tell(f"copied {copied} of {len(names)} files to {folder}{kept}")
    if not options.copy_only:
        launch([f"--ServerApp.root_dir={folder}", str(folder / notebooks[0]), *options.passed_on])
