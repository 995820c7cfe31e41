"""What the `avowal` and `avowal-train` commands share."""

import functools
import inspect
import logging
import sys
from collections.abc import Callable
from typing import Annotated, Any

import typer
from pydantic import BaseModel, ValidationError

from avowal.errors import AvowalError
from avowal.settings import describe_default, get_variable_name, load_settings

SheetOption = Annotated[str | None, typer.Option(help="The sheet to read, if the table is a workbook.")]


def add_setting_options(schema: type[BaseModel], *names: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Replaces a command's first parameter with an option for each of `names`, or for every field of `schema`."""
    names = names or tuple(schema.model_fields)

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(command)
        def run_command(**arguments: Any) -> None:
            overrides = {name: value for name in names if (value := arguments.pop(name)) not in (None, [])}
            try:
                settings = load_settings(schema, names, overrides)
            except ValidationError as error:
                problem = error.errors()[0]
                name = str(problem["loc"][0])
                hint = f"--{name.replace('_', '-')}" if name in overrides else get_variable_name(name)
                raise typer.BadParameter(problem["msg"], param_hint=hint) from None
            command(settings, **arguments)

        _, *parameters = inspect.signature(command).parameters.values()
        parameters += [_build_parameter(schema, name) for name in names]
        run_command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run_command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run_command

    return decorate


def _build_parameter(schema: type[BaseModel], name: str) -> inspect.Parameter:
    field = schema.model_fields[name]
    is_repeatable = isinstance(field.default, tuple)
    annotation: Any = list[str] if is_repeatable else field.annotation
    summary = f"{field.description}{' Repeatable.' * is_repeatable} Variable: {get_variable_name(name)}."
    option = typer.Option(
        help=summary.replace("`", ""), show_default=describe_default(name), rich_help_panel="Settings"
    )
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[annotation | None, option]
    )


def create_command_group(summary: str) -> typer.Typer:
    # Plain tracebacks: the rich ones can print local variables, and with them users' transcripts.
    return typer.Typer(help=summary, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def run_commands(commands: typer.Typer) -> None:
    logging.basicConfig(format="%(levelname)-9s %(message)s")
    for package in ("avowal", "avowal_training"):
        logging.getLogger(package).setLevel(logging.INFO)
    try:
        commands()
    except AvowalError as error:
        sys.exit(f"error: {error.detail}")
    except OSError as error:
        sys.exit(f"error: {f'{error.filename}: ' if error.filename else ''}{error.strerror or error}")
