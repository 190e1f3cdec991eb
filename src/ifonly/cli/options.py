"""The options that commands share, and their text as the library's keywords."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import ifonly
from ifonly.errors import InputError, require_choice


def _fitting(text: str, metavar: str) -> Any:
    return Option(help=text, metavar=metavar, rich_help_panel="Fitting", show_default=False)


Target = Annotated[
    list[str] | None, _fitting("The outcome's column. Repeat for several.", "COLUMN")
]
Task = Annotated[str | None, _fitting("classification or regression; else inferred.", "TASK")]
Ignore = Annotated[list[str] | None, _fitting("A column to leave out. Repeatable.", "COLUMN")]
Categorical = Annotated[
    list[str] | None, _fitting("A column whose numbers are codes. Repeatable.", "COLUMN")
]
Inference = Annotated[
    str | None,
    _fitting("auto, mclmc, nuts, sgmcmc, variational, dropout, ensemble or mlp.", "NAME"),
]
Hidden = Annotated[str | None, _fitting("Hidden layers' widths; 150,150 by default.", "WIDTHS")]
Draws = Annotated[int | None, _fitting("Networks to keep; 192, or 50 in an ensemble.", "N")]
Adversarial = Annotated[
    float | None, _fitting("Train against moves of this share of a range.", "SHARE")
]
Training = Annotated[str, Argument(metavar="TABLE", help="A CSV, TSV, ARFF or Parquet file.")]
ModelFile = Annotated[str, Argument(metavar="MODEL", help="A file from `ifonly fit`.")]
Model = Annotated[
    str | None, Option("--model", help="Your own model, which decides.", metavar="MODULE:NAME")
]
Network = Annotated[
    str | None, Option(help="The function behind draws made elsewhere.", metavar="MODULE:NAME")
]
Desired = Annotated[str | None, Option(help="The class to reach.", metavar="LABEL")]
AtLeast = Annotated[
    list[str] | None, Option(help="For regression. OUTPUT=X for several.", metavar="X")
]
AtMost = Annotated[list[str] | None, Option(help="Likewise.", metavar="Y")]
Rules = Annotated[Path | None, Option(help="What may change, as TOML.", metavar="FILE")]
Confidence = Annotated[
    str, Option(help="The share of draws that must agree, or none. auto is 0.9.", metavar="P")
]
Plausible = Annotated[
    str, Option(help="The least plausibility; true is 0.05.", metavar="true|false|P")
]
NoPlausible = Annotated[bool, Option("--no-plausible", help="The same as --plausible false.")]
Threshold = Annotated[
    str | None, Option(help="Give LABEL from this probability on.", metavar="LABEL=P")
]
Seed = Annotated[int, Option(help="One seed gives one result.", metavar="N")]
Output = Annotated[
    Path | None,
    Option(
        "--output", "-o", help="Write every row to .csv, .tsv, .parquet or .json.", metavar="FILE"
    ),
]
Json = Annotated[bool, Option("--json", help="Print every row as JSON.")]


def fit_keywords(**given: Any) -> dict[str, Any]:
    """Those that were given."""
    keywords = {name: value for name, value in given.items() if value is not None}
    if "hidden" in keywords:
        try:
            keywords["hidden"] = [int(width) for width in given["hidden"].split(",") if width]
        except ValueError:
            raise InputError(
                f"--hidden takes widths such as 150,150, not {given['hidden']!r}."
            ) from None
    return keywords


def threshold(text: str | None) -> dict[str, float] | None:
    if text is None:
        return None
    label, probability = _named_number("--threshold", text, "approved=0.7")
    if label is None:
        raise InputError(f"--threshold must name a class, as in approved=0.7, not {text!r}.")
    return {label: probability}


def confidence(text: str) -> Any:
    return _word_or_number("--confidence", text, {"auto": "auto", "none": None}, "0.9")


def plausible(text: str, switched_off: bool) -> Any:
    return not switched_off and _word_or_number(
        "--plausible", text, {"true": True, "false": False}, "0.1"
    )


def method(name: str) -> Any:
    require_choice("--method", name.lower(), ("auto", "gradient", "saliency", "wachter"))
    return "auto" if name.lower() == "auto" else getattr(ifonly.methods, name.capitalize())()


def _word_or_number(option: str, text: str, words: dict[str, Any], example: str) -> Any:
    try:
        return words[text.lower()] if text.lower() in words else float(text)
    except ValueError:
        raise InputError(
            f"{option} takes a number such as {example}, or {' or '.join(words)}, not {text!r}."
        ) from None


def desired(label: str | None, at_least: list[str], at_most: list[str]) -> Any:
    if not at_least and not at_most:
        return label
    if label is not None:
        raise InputError(
            "Give --desired for a class, or --at-least and --at-most for a number, not both."
        )
    bounds: dict[str | None, list[float | None]] = {}
    for end, (option, texts) in enumerate({"--at-least": at_least, "--at-most": at_most}.items()):
        for text in texts:
            output, value = _named_number(option, text, "12.5 or price=12.5")
            bounds.setdefault(output, [None, None])[end] = value
    if None in bounds and len(bounds) > 1:
        raise InputError("Name the output in every --at-least and --at-most, as in price=12.5.")
    pairs = {output: tuple(pair) for output, pair in bounds.items()}
    return pairs.get(None, pairs)


def _named_number(option: str, text: str, example: str) -> tuple[str | None, float]:
    name, _, number = text.rpartition("=")
    try:
        return name or None, float(number)
    except ValueError:
        raise InputError(f"{option} takes a value such as {example}, not {text!r}.") from None
