"""The `oml` command. Each command only reads its arguments and calls the library."""

import atexit
import gc
import re
import sys
import warnings
from collections.abc import Sequence
from typing import Any

import typer

import oml
from oml.cli import commands, demo, fitting, notebooks

app = typer.Typer(
    help="Machine learning where the data lives: who will buy, how far to trust the model, and "
    "whom to contact.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    demo.demo,
    fitting.fit,
    commands.evaluate,
    commands.score,
    commands.campaign,
    commands.load,
    notebooks.run,
):
    app.command()(command)


def main(arguments: Sequence[str] | None = None) -> int:
    """An error is one line on standard error, and a status other than 0."""
    if arguments is None:
        arguments = sys.argv[1:]
        # A notebook is the user's own program, whose objects may need their finalizers.
        if arguments[:1] != ["run"]:
            _spare_collections()
    if list(arguments) == ["--version"]:
        print(f"onsite-ml {oml.__version__}")
        return 0
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", UserWarning)
            warnings.showwarning = _show_warning
            return app(args=arguments or ["--help"], prog_name="oml", standalone_mode=False) or 0
    except typer.TyperException as error:
        return _fail(error.format_message(), status=2)
    except (typer.Abort, KeyboardInterrupt):
        return _fail("Stopped.", status=130)
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}." if error.filename else str(error))
    except (ValueError, TypeError, RuntimeError, MemoryError, ImportError) as error:
        return _fail(str(error))


def _spare_collections() -> None:
    """Looking for garbage among the libraries' objects takes a third of a short command's time."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def _fail(message: str, status: int = 1) -> int:
    print("Error:", *_for_commands(message).splitlines(), file=sys.stderr)
    return status


def _show_warning(message: Warning | str, *where: Any, **more: Any) -> None:
    print(f"Warning: {_for_commands(str(message))}", file=sys.stderr)


def _for_commands(message: str) -> str:
    """The library's messages name its keywords."""
    message = re.sub(r" To read a file as the model needs it, .*", "", message)
    return re.sub(r"\b(positive|threshold|score|prediction)=(?=\W|$)", r"--\1", message)
