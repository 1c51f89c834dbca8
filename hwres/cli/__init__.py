"""The `hwres` command: finds the subcommand, runs it, and turns failures into one line and an exit code.

A subcommand is the module `hwres/cli/<name>.py` and a line in `COMMANDS`. The module defines either
`command`, a function with typer's annotations, or `app`, a `typer.Typer` of further subcommands. Only the
module that is asked for is imported. It reports a failure by raising an error from `hwres.errors`, also after
it has emitted its result.
"""

import os
import sys
from collections.abc import Sequence
from importlib import import_module

import typer

from hwres.cli import output
from hwres.errors import BadInput, HwresError

COMMANDS: dict[str, str] = {
    # "name": "One line for `hwres --help`.",
}

# What a shell reports for a program that SIGINT or SIGPIPE ended.
INTERRUPTED = 130
BROKEN_PIPE = 141


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command line and return its exit code."""
    words = list(sys.argv[1:] if arguments is None else arguments)
    try:
        code = _run(words)
        sys.stdout.flush()
    except BrokenPipeError:
        # Python flushes stdout again as it exits, and would complain then.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return BROKEN_PIPE
    return code


def _run(words: list[str]) -> int:
    output.begin()
    as_json = "--json" in words
    try:
        _dispatch(words)
    except typer.Exit as stop:
        return stop.exit_code
    except (KeyboardInterrupt, typer.Abort):
        return output.fail(as_json, "interrupted", INTERRUPTED)
    except BrokenPipeError:
        raise
    except typer.TyperException as error:
        return output.fail(as_json, error.format_message(), BadInput.exit_code)
    except HwresError as error:
        return output.fail(as_json, str(error), error.exit_code)
    except OSError as error:
        message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        return output.fail(as_json, message, BadInput.exit_code)
    except MemoryError as error:
        return output.fail(as_json, f"out of memory. {error}".strip(), BadInput.exit_code)
    return 0


def _dispatch(words: list[str]) -> None:
    if len(words) > 1 and words[0] == "--json":
        words = [*words[1:], "--json"]
    name, *rest = words or ["--help"]
    if name in ("-h", "--help"):
        print(_overview())
    elif name == "--version":
        from importlib.metadata import version

        output.emit("--json" in rest, {"version": version("hwres")}, f"hwres {version('hwres')}")
    elif name in COMMANDS:
        _invoke(name, rest)
    else:
        from difflib import get_close_matches

        guesses = get_close_matches(name, COMMANDS, n=1)
        hint = f"did you mean '{guesses[0]}'?" if guesses else f"the commands are {', '.join(COMMANDS)}"
        raise BadInput(f"no command {name!r}; {hint}")


def _invoke(name: str, words: list[str]) -> None:
    module = import_module(f"{__name__}.{name}")
    app = typer.Typer(add_completion=False, rich_markup_mode=None)
    if hasattr(module, "app"):
        app.add_typer(module.app, name=name)
        command = typer.main.get_group(app).commands[name]
    else:
        app.command(name)(module.command)
        command = typer.main.get_command(app)
    # Not `command.main`, which has its own ideas about interruptions, broken pipes and exit codes.
    with command.make_context(f"hwres {name}", words, help_option_names=["-h", "--help"]) as context:
        command.invoke(context)


def _overview() -> str:
    return "\n".join(
        [
            "Usage: hwres COMMAND [ARGS]...",
            "",
            "  A hardware-in-the-loop reservoir computer that survives faults.",
            "",
            "Commands:",
            *(f"  {name:<10} {summary}" for name, summary in COMMANDS.items()),
            "",
            "Options:",
            "  --version  Show the version and exit.",
            "  -h, --help Show this message, or after a command its options.",
            "",
            "Every command takes --json. Exit codes: 0 success, 1 a check failed or the device",
            "could not be recovered, 2 bad input or a missing tool.",
        ]
    )
