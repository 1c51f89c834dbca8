"""Runs one subcommand, and turns its failures into one line and an exit code."""

from collections.abc import Mapping
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from hwres.cli import output
from hwres.errors import BadInput, HwresError

# What a shell reports for a program that SIGINT ended.
INTERRUPTED = 130

_EPILOG = (
    "Every command takes --json. Exit codes: 0 success, 1 a check failed or the device could not be "
    "recovered, 2 bad input or a missing tool."
)


class _CommandGroup(TyperGroup):
    """Words an unknown command as hwres words any unknown name."""

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        known = self.list_commands(ctx)
        if args[0] not in known:
            from hwres.checks import suggestion  # It imports NumPy, which --help must not wait for.

            raise BadInput(f"no command {args[0]!r}; {suggestion(args[0], known)}")
        return super().resolve_command(ctx, args)


class _LazyGroup(_CommandGroup):
    """Imports only the command that is run. The context's `obj` has each command's name and summary."""

    def list_commands(self, ctx: Any) -> list[str]:
        return list(ctx.obj)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(ctx.obj.items()))

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        module = import_module(f"hwres.cli.{cmd_name}")
        app = typer.Typer(add_completion=False, rich_markup_mode=None)
        if hasattr(module, "app"):
            own_group = module.app.info.cls  # a placeholder, unless the command parses its words itself
            group = own_group if isinstance(own_group, type) else _CommandGroup
            app.add_typer(module.app, name=cmd_name, cls=group)
        else:
            app.command(cmd_name)(module.command)
        return typer.main.get_group(app).commands[cmd_name]


def _top_level(
    context: typer.Context,
    show_version: Annotated[bool, typer.Option("--version", help="Show the version and exit.")] = False,
    as_json: output.JsonOption = False,
) -> None:
    """A hardware-in-the-loop reservoir computer that survives faults."""
    if show_version:
        from importlib.metadata import version

        output.emit(as_json, {"version": version("hwres")}, f"hwres {version('hwres')}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        print(context.get_help())


def run(words: list[str], commands: Mapping[str, str]) -> int:
    """Run the one of `commands` that `words` name, and return the exit code."""
    output.begin()
    as_json = "--json" in words
    if words[:1] == ["--json"]:
        words = [*words[1:], "--json"]
    app = typer.Typer(cls=_LazyGroup, epilog=_EPILOG, add_completion=False, rich_markup_mode=None)
    app.callback(invoke_without_command=True)(_top_level)
    group = typer.main.get_group(app)
    try:
        # `group.main` would handle interruptions, broken pipes and exit codes in its own way.
        with group.make_context("hwres", words, obj=commands, help_option_names=["-h", "--help"]) as context:
            group.invoke(context)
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
