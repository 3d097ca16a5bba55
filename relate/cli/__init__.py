"""The command line. Each command imports what it needs when it runs, so that help is quick."""

import io
import sys

from relate.cli.commands import app
from relate.cli.console import plain_warnings, say
from relate.errors import RelateError


def main(arguments: list[str] | None = None) -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        with plain_warnings():
            app(arguments, prog_name="relate")
    except RelateError as error:
        say(f"Error: {error}")
        sys.exit(2)
    except MemoryError:
        say("Error: There is not enough memory for this table; use fewer rows or columns.")
        sys.exit(2)
