"""The command line. Each command imports what it needs when it runs, so that help is quick."""

import atexit
import gc
import io
import sys

from relate.cli.commands import app
from relate.cli.console import plain_warnings, say
from relate.errors import RelateError

#: New objects between searches for garbage. More saves time, and frees memory later.
_OBJECTS_PER_COLLECTION = 50_000


def main(arguments: list[str] | None = None) -> None:
    if arguments is None:  # the process is ours
        # The libraries make a million objects that stay. Searching those for garbage, again and again and
        # once more on the way out, would take a sixth of a small report's time.
        gc.set_threshold(_OBJECTS_PER_COLLECTION)
        atexit.register(gc.freeze)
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
