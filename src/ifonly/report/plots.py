"""Matplotlib figures, from plain frames."""

from textwrap import shorten
from typing import Any

import pandas as pd


def price_of_certainty(summary: pd.DataFrame, goal: str) -> Any:
    from matplotlib.figure import Figure
    from matplotlib.ticker import PercentFormatter

    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    answered = summary[summary["cost"].notna()]
    axes.plot(answered["asked"], answered["cost"], marker="o")
    for line in answered.itertuples():
        axes.annotate(
            line.changed, (line.asked, line.cost), (0, 7), textcoords="offset points", ha="center"
        )
    for asked in summary.loc[summary["cost"].isna(), "asked"]:
        axes.axvline(asked, color="grey", linestyle=":")
        axes.text(
            asked,
            0.03,
            "no answer ",
            transform=axes.get_xaxis_transform(),
            rotation=90,
            ha="right",
            va="bottom",
            color="grey",
        )
    axes.set_title(shorten(f"The price of certainty, to get {goal}", 70), parse_math=False)
    axes.set(xlabel="Confidence asked for", ylabel="Cost (numbers count the changed columns)")
    axes.set_ylim(0, 1.15 * answered["cost"].max() if answered["cost"].any() else 1)
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.spines[["top", "right"]].set_visible(False)
    return figure
