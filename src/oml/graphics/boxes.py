"""Draws box plots with matplotlib."""

from collections.abc import Sequence
from typing import Any

from oml.core.vector import Vector
from oml.graphics.box_statistics import Whiskers, box_statistics


def boxplot(
    x: Vector | Sequence[Vector],
    notch: bool | None = None,
    sym: str | None = None,
    vert: bool | None = None,
    whis: Whiskers | None = None,
    positions: Any = None,
    widths: Any = None,
    patch_artist: bool | None = None,
    usermedians: Sequence[float | None] | None = None,
    conf_intervals: Sequence[Any] | None = None,
    meanline: bool | None = None,
    showmeans: bool | None = None,
    showcaps: bool | None = None,
    showbox: bool | None = None,
    showfliers: bool | None = None,
    boxprops: dict[str, Any] | None = None,
    labels: Sequence[str] | None = None,
    flierprops: dict[str, Any] | None = None,
    medianprops: dict[str, Any] | None = None,
    meanprops: dict[str, Any] | None = None,
    capprops: dict[str, Any] | None = None,
    whiskerprops: dict[str, Any] | None = None,
    manage_ticks: bool = True,
    autorange: bool = False,
    zorder: float | None = None,
) -> tuple[Any, dict[str, Any]]:
    """`pyplot.boxplot` of a series, a list of them, or a frame's numeric columns.

    It draws on the current axes, and returns them with a dict of the artists.

    >>> axes, artists = oml.boxplot(customers[["AGE", "SPEND"]], notch=True, showmeans=True)
    """
    import matplotlib.pyplot as plt

    def chosen(value: Any, setting: str) -> Any:
        settings: Any = plt.rcParams
        return settings[f"boxplot.{setting}"] if value is None else value

    showfliers, patch_artist = (
        sym != "" and chosen(showfliers, "showfliers"),
        chosen(patch_artist, "patchartist"),
    )
    boxes = box_statistics(x, chosen(whis, "whiskers"), autorange, showfliers)
    for box, label, median, interval in zip(
        boxes,
        _one_each(labels, "labels", len(boxes)),
        _one_each(usermedians, "usermedians", len(boxes)),
        _one_each(conf_intervals, "conf_intervals", len(boxes)),
        strict=True,
    ):
        if interval is not None and len(interval) != 2:
            raise ValueError(f"Each of conf_intervals must be two values; got {interval!r}.")
        low, high = (None, None) if interval is None else interval
        given = {"label": label, "med": median, "cilo": low, "cihi": high}
        box.update({key: value for key, value in given.items() if value is not None})
    boxprops = dict(boxprops or {})
    if patch_artist and "color" in boxprops:  # on a patch, that would fill the box
        boxprops["edgecolor"] = boxprops.pop("color")
    axes = plt.gca()
    return axes, axes.bxp(
        boxes,
        positions=positions,
        widths=widths,
        orientation="vertical" if vert is None or vert else "horizontal",
        patch_artist=patch_artist,
        shownotches=chosen(notch, "notch"),
        showmeans=chosen(showmeans, "showmeans"),
        showcaps=chosen(showcaps, "showcaps"),
        showbox=chosen(showbox, "showbox"),
        showfliers=showfliers,
        meanline=chosen(meanline, "meanline"),
        boxprops=boxprops,
        flierprops={**(flierprops or {}), **(_flier_style(sym) if sym else {})},
        medianprops=medianprops,
        meanprops=meanprops,
        capprops=capprops,
        whiskerprops=whiskerprops,
        manage_ticks=manage_ticks,
        zorder=zorder,
    )


def _one_each(given: Any, argument: str, n_boxes: int) -> Sequence[Any]:
    if given is None:
        return [None] * n_boxes
    given = [given] if isinstance(given, str) else given
    if len(given) != n_boxes:
        raise ValueError(f"{argument} has {len(given)} values for {n_boxes} boxes.")
    return given


def _flier_style(sym: str) -> dict[str, Any]:
    """What a format such as 'r+' sets. Only `plot` reads those in public."""
    from matplotlib.figure import Figure

    axes = Figure().add_subplot()
    axes.set_prop_cycle(color=["none"])
    [line] = axes.plot([], [], sym)
    style: dict[str, Any] = {} if line.get_marker() == "None" else {"marker": line.get_marker()}
    if line.get_color() != "none":
        style |= dict.fromkeys(("color", "markerfacecolor", "markeredgecolor"), line.get_color())
    return style
