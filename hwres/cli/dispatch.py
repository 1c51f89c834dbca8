"""Runs one subcommand, and turns its failures into one line and an exit code."""

from collections.abc import Collection
from importlib import import_module

import typer

from hwres.cli import output
from hwres.errors import BadInput, HwresError

# What a shell reports for a program that SIGINT ended.
INTERRUPTED = 130


def run(words: list[str], commands: Collection[str]) -> int:
    """Run the one of `commands` that `words` name, and return the exit code."""
    output.begin()
    as_json = "--json" in words
    try:
        _dispatch(words, commands)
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


def _dispatch(words: list[str], commands: Collection[str]) -> None:
    if len(words) > 1 and words[0] == "--json":
        words = [*words[1:], "--json"]
    name, *rest = words
    if name == "--version":
        from importlib.metadata import version

        output.emit("--json" in rest, {"version": version("hwres")}, f"hwres {version('hwres')}")
    elif name in commands:
        _invoke(name, rest)
    else:
        from difflib import get_close_matches

        guesses = get_close_matches(name, commands, n=1)
        hint = f"did you mean '{guesses[0]}'?" if guesses else f"the commands are {', '.join(commands)}"
        raise BadInput(f"no command {name!r}; {hint}")


def _invoke(name: str, words: list[str]) -> None:
    module = import_module(f"hwres.cli.{name}")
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
