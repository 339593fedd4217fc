"""The ``virtual-histology`` command.

Each module of `commands` has a ``register(app)``, and imports the library inside its command
functions so that ``--help`` answers at once.
"""

import atexit
import gc
import importlib
import pkgutil
import sys
from collections.abc import Sequence

import typer

from ..errors import UserError
from . import commands


def build_app() -> typer.Typer:
    app = typer.Typer(
        name="virtual-histology",
        help="Virtual H&E from SRS and OCT images. Research software, not a diagnostic device.",
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )
    app.callback()(lambda: None)
    for module in pkgutil.iter_modules(commands.__path__):
        importlib.import_module(f"{commands.__name__}.{module.name}").register(app)
    return app


def main(args: Sequence[str] | None = None) -> None:
    """Run a command and exit. A user's mistake becomes one line on stderr, and status 1."""
    atexit.register(gc.freeze)  # or Python takes 0.4 s to collect torch's objects as it exits
    try:
        build_app()(args, prog_name="virtual-histology")
    except UserError as error:
        print("Error:", *str(error).splitlines(), file=sys.stderr)
        sys.exit(1)
