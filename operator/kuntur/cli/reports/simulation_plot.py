"""A simulation's timeline as a picture: shares over time, and machines over time."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, MultipleLocator, PercentFormatter, StrMethodFormatter
from numpy.typing import NDArray

from kuntur.cli.reports.simulation_report import brief_duration
from kuntur.remarks import counted, naturally, plain
from kuntur.simulator.timeline import Held, Spell, Timeline

Series = NDArray[np.float64]
T = TypeVar("T", Held, Spell)

_MOST_LANES = 24
_MOST_STEPS = 400
_MOST_SLICES = 150
_MOST_TICKS = 12
_LONGEST_NAME = 32
_COLOURS = ("#4477aa", "#ee7733", "#228833", "#aa3377", "#66ccee", "#ccbb44", "#332288", "#ee99aa", "#44aa99")
_REST = "#999999"
_FREE = "#f4f4f4"
_IN_USE = {"Claimed": "#3d4f63", "Retiring": "#cc3311", "Unclaimed": _FREE}
_CLOSED = {
    "Owner": "#f3e3b8",
    "Draining": "#d9cdea",
    "Quarantined": "#f5c4bd",
    "Offline": "#cfcfcf",
    "Invalid": "#cfe3d4",
}
_UNITS = (("days", 86_400), ("hours", 3_600), ("minutes", 60), ("seconds", 1))
_ROUND_SECONDS = (
    *(size * unit for unit in (1, 60) for size in (1, 2, 5, 10, 15, 30)),
    *(size * 3_600 for size in (1, 2, 3, 6, 12)),
    *(size * 86_400 for size in (1, 2, 7, 14, 28, 100, 365, 1_000, 3_650)),
)
"""Steps of these lengths keep in time with days and weeks, which other lengths would turn into stripes."""


def save_plot(timeline: Timeline, path: Path) -> None:
    # A user's name may have dollar signs, or letters that the font lacks.
    plain_text = matplotlib.rc_context(
        {"text.parse_math": False, "text.usetex": False, "svg.fonttype": "none"}
    )
    with plain_text, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        _Plot(timeline).draw().savefig(path, dpi=110)


class _Plot:
    def __init__(self, timeline: Timeline) -> None:
        self._evictions = timeline.evictions
        self._held = list(timeline.held())
        self._spells = [each for each in timeline.spells() if each.weight]  # the rest are outside the pool
        self._end = timeline.now or 1.0
        tick = self._tick = _round_step(self._end / _MOST_TICKS)
        self._unit_name, self._unit = next((each for each in _UNITS if tick >= each[1]), _UNITS[-1])
        instants = {0.0, self._end, *(time for each in (*self._held, *self._spells) for time in each[:2])}
        self._exact = len(instants) <= _MOST_STEPS
        self._slice = _round_step(self._end / _MOST_SLICES)
        edges = sorted(instants) if self._exact else [*np.arange(0, self._end, self._slice), self._end]
        self._edges = np.array(edges)
        # One band would say nothing about shares, so a lone submitter is split into its jobs.
        self._by_job = len({each.submitter for each in self._held}) == 1
        self._bands, self._colours = self._choose_bands()

    def draw(self) -> Figure:
        machines = _grouped(self._spells, lambda each: each.machine)
        # The averaged lane of a lone machine would only repeat the shares.
        lanes = len(machines) <= _MOST_LANES and (self._exact or len(machines) != 1)
        height = max(1.2, min(3.8, 0.45 * len(machines))) if lanes else 2.0
        figure = Figure(figsize=(10, 3.9 + height), layout="constrained")
        above, below = figure.subplots(2, sharex=True, height_ratios=[3, height])
        self._draw_shares(above)
        if lanes:
            self._draw_lanes(below, machines)
        else:
            self._draw_states(below, len(machines))
        averaged = "" if self._exact else f" (each step is the mean of {brief_duration(self._slice)})"
        below.set(xlim=(0, self._end / self._unit), xlabel=f"{self._unit_name} from the start{averaged}")
        below.xaxis.set_major_locator(MultipleLocator(self._tick / self._unit))
        for axes in (above, below):
            axes.spines[["top", "right"]].set_visible(False)
        return figure

    def _choose_bands(self) -> tuple[dict[str, str], dict[str, str]]:
        """Give each name a band, and each band a colour. The names with the least usage share a grey band."""
        usage: Counter[str] = Counter()
        for each in self._held:
            usage[self._name(each)] += round((each.end - each.start) * each.weight)
        names = [name for name, _ in usage.most_common()]
        colours = dict(zip(names, _COLOURS, strict=False))
        if len(names) > len(colours):
            rest = counted(len(names) - len(colours), "other")
            return {name: name if name in colours else rest for name in names}, {**colours, rest: _REST}
        # Colours go by name, so that each band keeps its colour from one what-if run to the next.
        return {name: name for name in names}, dict(zip(sorted(names), _COLOURS, strict=False))

    def _name(self, held: Held) -> str:
        return held.work if self._by_job else held.submitter

    def _draw_shares(self, axes: Axes) -> None:
        closed = _grouped((each for each in self._spells if each.state in _CLOSED), lambda each: each.state)
        shades = {state: colour for state, colour in _CLOSED.items() if state in closed}
        capacity = self._capacity(self._spells)
        # Closed machines are drawn down from the top, behind the tasks that may still be finishing on them.
        self._stack(axes, {state: -self._mean(each) / capacity for state, each in closed.items()}, shades, 1)
        self._stack(axes, self._fractions(self._held, capacity), self._colours)
        axes.set(ylim=(0, 1), facecolor=_FREE)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        title = f"Share of the pool, by {'job' if self._by_job else 'submitter'}"
        _annotate(axes, title, _patches([*shades.items(), *reversed(self._colours.items())]))

    def _draw_lanes(self, axes: Axes, machines: Mapping[str, list[Spell]]) -> None:
        """Draw a lane for each machine, filled in proportion to its use."""
        held = _grouped(self._held, lambda each: each.machine)
        names = sorted(machines, key=naturally, reverse=True)
        for lane, name in enumerate(names):
            for state, spells in _grouped(machines[name], lambda each: each.state).items():
                bars = [(each.start / self._unit, (each.end - each.start) / self._unit) for each in spells]
                axes.broken_barh(bars, (lane, 0.85), color=_CLOSED.get(state, _FREE), linewidth=0)
            fractions = self._fractions(held.get(name, []), self._capacity(machines[name]))
            self._stack(axes, {band: 0.85 * each for band, each in fractions.items()}, self._colours, lane)
        axes.set_yticks([lane + 0.425 for lane in range(len(names))], [_label(name) for name in names])
        axes.set_ylim(-0.1, max(1, len(names)))
        axes.tick_params(axis="y", length=0, labelsize="small")
        axes.spines["left"].set_visible(False)
        seen = {each.state for each in self._spells}
        keys = _patches([("Free", _FREE), *(each for each in _CLOSED.items() if each[0] in seen)])
        lanes = {name: lane + 0.425 for lane, name in enumerate(names)}
        if marks := {(time / self._unit, lanes[name]) for time, name in self._evictions if name in lanes}:
            times, heights = zip(*marks, strict=True)
            size = 36 if len(marks) < 100 else 9
            keys.append(
                axes.scatter(times, heights, size, "black", marker="x", linewidths=1, label="Eviction")
            )
        _annotate(axes, "Machines, filled by who runs there", keys)

    def _draw_states(self, axes: Axes, machines: int) -> None:
        states = _grouped((each._replace(weight=1) for each in self._spells), lambda each: each.state)
        colours = {state: colour for state, colour in (_IN_USE | _CLOSED).items() if state in states}
        self._stack(axes, {state: self._mean(each) for state, each in states.items()}, colours)
        axes.set_ylim(0, machines)
        alone = machines == 1
        axes.yaxis.set_major_locator(MaxNLocator(6, integer=not alone, steps=[1, 2, 5, 10]))
        axes.yaxis.set_major_formatter(PercentFormatter(1) if alone else StrMethodFormatter("{x:,.0f}"))
        title = "The machine's time, by state" if alone else f"{machines:,} machines, by state"
        _annotate(axes, title, _patches(reversed(colours.items())))

    def _capacity(self, spells: list[Spell]) -> Series:
        """The capacity to divide by. It is infinite while there is no machine, which makes every share 0."""
        weight = self._mean(spells)
        return np.where(weight < 1, np.inf, weight)

    def _fractions(self, held: list[Held], capacity: Series) -> dict[str, Series]:
        bands = _grouped(held, lambda each: self._bands[self._name(each)])
        return {band: np.minimum(1, self._mean(each) / capacity) for band, each in bands.items()}

    def _mean(self, spans: Sequence[Held | Spell]) -> Series:
        """The total weight of the spans, averaged over each interval between two edges."""
        start, end, weight = np.array([(0, self._end, 0), *(each[:3] for each in spans)], dtype=float).T
        times, places = np.unique(np.concatenate([start, end]), return_inverse=True)
        level = np.cumsum(np.bincount(places, np.concatenate([weight, -weight])))
        area = np.concatenate([[0], np.cumsum(level[:-1] * np.diff(times))])
        mean: Series = np.diff(np.interp(self._edges, times, area)) / np.diff(self._edges)
        return mean

    def _stack(
        self, axes: Axes, series: Mapping[str, Series], colours: Mapping[str, str], base: float = 0
    ) -> None:
        low = np.full(len(self._edges) - 1, float(base))
        for name, colour in colours.items():
            if name in series:
                high = low + series[name]
                axes.stairs(
                    high, self._edges / self._unit, baseline=low, fill=True, color=colour, linewidth=0
                )
                low = high


def _round_step(least: float) -> int:
    return next(each for each in _ROUND_SECONDS if each >= least)


def _grouped(spans: Iterable[T], key: Callable[[T], str]) -> dict[str, list[T]]:
    groups: defaultdict[str, list[T]] = defaultdict(list)
    for each in spans:
        groups[key(each)].append(each)
    return dict(groups)


def _label(name: str) -> str:
    """Shorten a long name in the middle, because long names tend to differ at their ends."""
    text, half = plain(name), _LONGEST_NAME // 2
    return text if len(text) <= _LONGEST_NAME else f"{text[:half]}…{text[-half:]}"


def _patches(colours: Iterable[tuple[str, str]]) -> list[Artist]:
    return [
        Patch(facecolor=colour, edgecolor="#bbbbbb", lw=0.5, label=_label(name)) for name, colour in colours
    ]


def _annotate(axes: Axes, title: str, keys: list[Artist]) -> None:
    axes.set_title(title, loc="left", fontweight="bold", fontsize="medium")
    if keys:
        axes.legend(handles=keys, loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize="small")
