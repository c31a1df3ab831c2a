"""What programs may rely on, as a set of lines."""

import dataclasses
import inspect

import typer

import selftrain
import selftrain.bounds
from selftrain.cli.main import app


def of_object(name, thing):
    yield name
    if inspect.isclass(thing):
        fields = (
            [field.name for field in dataclasses.fields(thing)] if dataclasses.is_dataclass(thing) else []
        )
        yield from (f"{name}.{member}" for member in {*vars(thing), *fields} if not member.startswith("_"))
    if inspect.isfunction(thing) or dataclasses.is_dataclass(thing) or hasattr(thing, "_fields"):
        for place, parameter in enumerate(inspect.signature(thing).parameters.values()):
            where = (
                place if parameter.kind == parameter.POSITIONAL_OR_KEYWORD else parameter.kind.name.lower()
            )
            default = "" if parameter.default is parameter.empty else f" = {parameter.default!r}"
            yield f"{name}({where}: {parameter.name}{default})"


def of_command(name, command):
    yield name
    for parameter in command.params:
        yield from (f"{name} {option}" for option in parameter.opts + parameter.secondary_opts)
    for word, inner in getattr(command, "commands", {}).items():
        yield from of_command(f"{name} {word}", inner)


def lines(tasks):
    for module in (selftrain, selftrain.bounds):
        for name in module.__all__:
            yield from of_object(f"{module.__name__}.{name}", getattr(module, name))
    yield from of_command("$ selftrain", typer.main.get_command(app))
    for name, task in tasks.items():
        yield f"{name}.trials: {task.trials}"
        for setting, field in task.settings.model_fields.items():
            yield f"{name}.{setting}: {field.default!r}"
