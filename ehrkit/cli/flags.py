"""Flags that several commands share, each group as a function's signature, and plugins' flags."""

import glob
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, get_origin

import typer

from ehrkit.cli.frames import Format
from ehrkit.core.base.errors import EhrkitError

SELECTION = (
    "source", "population", "test_after", "subgroups", "hindsight", "allow_gaps", "allow_unmatched",
    "allow_short_histories", "test_on", "split_by",
)  # fmt: skip


def _flag(help: str, metavar: str, *names: str) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, show_default=False)


Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Seed = Annotated[int, typer.Option(metavar="S", help="The random seed.")]
RunArgument = Annotated[
    str, typer.Argument(metavar="RUN", help="A run's --name, id or folder, or `latest`.")
]
At = Annotated[str | None, _flag("Predict as of this time, not of the latest record.", "TIME")]
Out = Annotated[Path | None, _flag("Write to a file.", "FILE")]
RowFormat = Annotated[
    Format | None, typer.Option(help="By default a table, or as the name of --out says.")
]
ModelOptions = Annotated[
    list[str] | None,
    _flag("Set an option of the model. May be repeated.", "[MODEL.]KEY=VALUE", "--option", "-o"),
]


def plugins(
    plugin: Annotated[list[Path] | None, _flag("Load plugins from a Python file.", "FILE")] = None,
) -> None: ...


def store(
    db: Annotated[
        Path | None, _flag("The store. By default EHRKIT_DB, or else ./ehrkit.duckdb.", "FILE")
    ] = None,
) -> None: ...


def limits(
    threads: Annotated[int | None, _flag("Threads to use; by default all cores.", "N")] = None,
    memory: Annotated[str | None, _flag("Memory to stay within, such as 4GB.", "SIZE")] = None,
) -> None: ...


def device(
    device: Annotated[
        str, _flag("Where networks run: auto, cpu, cuda or cuda:N.", "NAME")
    ] = "auto",
) -> None: ...


def workers(
    jobs: Annotated[int, _flag("How many models to fit at once.", "N")] = 1,
    scheduler: Annotated[str | None, _flag("A Dask scheduler to send work to.", "ADDRESS")] = None,
) -> None: ...


def output(as_json: Json = False) -> None: ...


COMMON = (store, limits, device, workers, output, plugins)
"""Every command takes these, so that a script can give the same to all."""


def source(
    source: Annotated[str | None, _flag("The source to use, if there are several.", "NAME")] = None,
) -> None: ...


def population(
    population: Annotated[
        str | None, _flag("Keep only these patients, as in \"sex = 'F'\".", "SQL")
    ] = None,
) -> None: ...


_AllowGaps = Annotated[
    bool | None,
    typer.Option("--allow-gaps", help="Go on although records that the task needs seem missing."),
]


def labelling(
    hindsight: Annotated[
        bool | None,
        typer.Option("--hindsight", help="Let --population see records after the cutoff."),
    ] = None,
    allow_gaps: _AllowGaps = None,
    allow_unmatched: Annotated[
        bool | None,
        typer.Option("--allow-unmatched", help="Go on although a code list matches nothing."),
    ] = None,
) -> None: ...


def scoring(
    allow_short_histories: Annotated[
        bool | None,
        typer.Option(
            "--allow-short-histories", help="Go on although records start later than in training."
        ),
    ] = None,
    allow_gaps: _AllowGaps = None,
) -> None: ...


def held_out(
    test_after: Annotated[
        str | None, _flag("Test on the patients who enter the study after this date.", "DATE")
    ] = None,
    test_on: Annotated[
        str | None, _flag("Test on these patients, as in hospital=B,C.", "ATTRIBUTE=VALUE,...")
    ] = None,
    split_by: Annotated[
        str | None, _flag("Test on whole groups, such as hospitals, drawn at random.", "ATTRIBUTE")
    ] = None,
) -> None: ...


def subgroups(
    subgroups: Annotated[
        str | None, _flag("Patient attributes to break the results down by.", "NAME,...")
    ] = None,
) -> None: ...


def for_plugin(plugin: Any) -> Callable[..., None]:
    """A flag for each of a plugin's options. Values stay text, for its options class to check."""

    def signature_holder() -> None: ...

    parameters = []
    for option in plugin.options_class().described():
        flag = option.name.replace("_", "-")
        help = f"{option.help} [default: {option.default}]"
        annotation: Any = str | None
        names = f"--{flag}"
        if option.type is bool:
            annotation, names = bool | None, f"--{flag}/--no-{flag}"
        elif get_origin(option.type) in (tuple, list):
            annotation = list[str] | None
        parameters.append(
            inspect.Parameter(
                option.name,
                inspect.Parameter.KEYWORD_ONLY,
                default=None,
                annotation=Annotated[annotation, _flag(help, option.values, names)],
            )
        )
    signature_holder.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    signature_holder.__annotations__ = {one.name: one.annotation for one in parameters}
    return signature_holder


def model_help(model: Any) -> str:
    lines = [
        f"  -o {option.name}={option.default}  {option.help}"
        for option in model.options_class().described()
    ]
    # The backspace tells the formatter to keep the lines as they are.
    return "\n".join(["\b", f"{model.name}: {model.summary()}", *lines])


def key_values(pairs: list[str] | None) -> dict[str, str]:
    options = {}
    for pair in pairs or []:
        key, equals, value = pair.partition("=")
        if not (key.strip() and equals):
            raise EhrkitError(f"-o takes KEY=VALUE, such as -o attention=false, not {pair!r}.")
        options[key.strip()] = value
    return options


def expanded(paths: list[Path]) -> list[Path]:
    """Each pattern, such as `*.csv`, as the files that it matches. Windows's shells pass it on."""
    found = []
    for path in map(str, paths):
        is_pattern = {*"*?"} & {*path} and not Path(path).exists()
        matches = glob.glob(path.replace("[", "[[]")) if is_pattern else []  # noqa: PTH207
        found += sorted(matches) or [path]
    return [*map(Path, found)]
