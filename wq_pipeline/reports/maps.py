"""The river as a stand-alone SVG: a map, or a line diagram where coordinates are missing."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape
from itertools import accumulate, pairwise
from unicodedata import east_asian_width

import numpy as np
from markupsafe import Markup

from wq_pipeline.hydrology.network import Reach, RiverNetwork
from wq_pipeline.reports.figures import Point, polyline, svg, text

_WIDTH, _TALLEST, _MARGIN = 410, 560, 16
_SHORTEST = 140  # leaves room for labels above and below a river that runs east or west
_LABEL_ROOM = 16  # on either side of a map
_ROW, _LANE = 26, 24  # of a line diagram
_LONGEST_LABEL, _MOST_LABELS = 28, 80
_WATER = "#8db9d8"

Box = tuple[float, float, float, float]  # left, top, right, bottom


@dataclass(frozen=True)
class Mark:
    """How a station is drawn. Larger ones are labelled first, where labels would collide."""

    colour: str = "#1f6a9c"
    radius: float = 4
    link: str = ""
    note: str = ""  # shown on hover
    hollow: bool = False


@dataclass(frozen=True)
class Stretch:
    """Part of a reach to paint, from `start` to `end` as shares of its length from the upstream end."""

    reach: Reach
    colour: str
    start: float = 0
    end: float = 1


def has_places(network: RiverNetwork) -> bool:
    placed = sum(node.lon is not None for node in network.nodes.values())
    return placed > 1 and placed * 2 >= len(network.nodes)


def river_map(
    network: RiverNetwork, marks: Mapping[str, Mark] | None = None, painted: Sequence[Stretch] = ()
) -> Markup:
    """Streams are as wide as the area they drain. On a map, reaches.csv's straight reaches are dashed."""
    on_map = has_places(network)
    places, courses, height = _map(network) if on_map else _diagram(network)
    largest = max((reach.area_km2 or 0 for reach in network.reaches), default=0) or 1
    shapes = [
        polyline(
            course,
            _WATER,
            0.5 + 3 * math.sqrt((reach.area_km2 or largest / 4) / largest),
            on_map and reach.origin != "dem",
        )
        for reach, course in courses.items()
        if course
    ]
    shapes += [
        polyline(_part(courses[each.reach], each.start, each.end), each.colour, 5)
        for each in painted
        if courses.get(each.reach)
    ]
    chosen = {name: (marks or {}).get(name, Mark()) for name in network.stations if name in places}
    order = sorted(chosen, key=lambda name: -chosen[name].radius)
    column = None if on_map else max((x for x, _ in places.values()), default=0) + _LANE
    dots, stations, width = [places[name] for name in order], [], float(_WIDTH)
    taken: list[Box] = []
    for position, name in enumerate(order):
        label = name if len(name) <= _LONGEST_LABEL else name[: _LONGEST_LABEL - 1] + "…"
        if column:
            drawn = text(column, places[name][1] + 4, label)
            width = max(width, column + _label_width(label))
        elif position < _MOST_LABELS:
            drawn = _placed_label(label, places[name], chosen[name].radius + 3, dots, taken, height)
        else:
            drawn = ""
        stations.append(_station(name, chosen[name], places[name], drawn))
    return Markup(svg(round(width), height, shapes + stations[::-1]))


def _map(network: RiverNetwork) -> tuple[dict[str, Point], dict[Reach, list[Point]], float]:
    places = {
        name: (n.lon, n.lat) for name, n in network.nodes.items() if n.lon is not None and n.lat is not None
    }
    lons, lats = zip(*places.values(), *(p for reach in network.reaches for p in reach.geometry), strict=True)
    middle, north = (min(lons) + max(lons)) / 2, max(lats)
    squeeze = math.cos(math.radians((north + min(lats)) / 2))
    scale = 1 / max(
        (max(lons) - min(lons)) * squeeze / (_WIDTH - 2 * _LABEL_ROOM), (north - min(lats)) / _TALLEST, 1e-9
    )
    span = (north - min(lats)) * scale
    margin = max(_MARGIN, (_SHORTEST - span) / 2)

    def drawn(point: Point) -> Point:
        return _WIDTH / 2 + (point[0] - middle) * squeeze * scale, margin + (north - point[1]) * scale

    return (
        {name: drawn(place) for name, place in places.items()},
        {reach: [*map(drawn, reach.geometry)] for reach in network.reaches},
        span + 2 * margin,
    )


def _diagram(network: RiverNetwork) -> tuple[dict[str, Point], dict[Reach, list[Point]], float]:
    """Flow runs down the page. Each node has a row, and a tributary has the lane beside the river it joins."""
    length: dict[str, int] = {}
    for name in network.order:
        length[name] = 1 + max((length[reach.upstream] for reach in network.entering[name]), default=0)
    lanes: dict[str, int] = {}  # from the bottom of the page
    waiting = [(name, 0) for name in sorted(network.order) if not network.leaving[name]]
    while waiting:
        name, lane = waiting.pop()
        if name not in lanes and all(reach.downstream in lanes for reach in network.leaving[name]):
            lanes[name] = lane
            above = sorted((reach.upstream for reach in network.entering[name]), key=lambda n: -length[n])
            waiting += [(upstream, lane + n) for n, upstream in enumerate(above)]
    places = {
        name: (float(_MARGIN + lanes[name] * _LANE), float(_MARGIN + row * _ROW))
        for row, name in enumerate(reversed(lanes))
    }

    def course(reach: Reach) -> list[Point]:
        start, end = places[reach.upstream], places[reach.downstream]
        return [start, (start[0], end[1] - _ROW * 0.7), end]

    return places, {reach: course(reach) for reach in network.reaches}, (len(lanes) - 1) * _ROW + 2 * _MARGIN


def _part(course: list[Point], start: float, end: float) -> list[Point]:
    along = list(accumulate((math.dist(*ends) for ends in pairwise(course)), initial=0.0))
    xs, ys = zip(*course, strict=True)
    stops = [start * along[-1], *(d for d in along if start < d / (along[-1] or 1) < end), end * along[-1]]
    return list(zip(np.interp(stops, along, xs), np.interp(stops, along, ys), strict=True))


def _station(name: str, mark: Mark, place: Point, label: str) -> str:
    fill, stroke = ("white", mark.colour) if mark.hollow else (mark.colour, "white")
    shape = (
        f"<title>{escape(name)}{escape(mark.note and ': ' + mark.note)}</title>{label}"
        f'<circle cx="{place[0]:.0f}" cy="{place[1]:.0f}" r="{mark.radius}" fill="{fill}" stroke="{stroke}" '
        'stroke-width="1.5"/>'
    )
    return f'<a href="{escape(mark.link)}">{shape}</a>' if mark.link else f"<g>{shape}</g>"


def _label_width(label: str) -> int:
    return sum(12 if east_asian_width(letter) in "WF" or letter == "…" else 7 for letter in label)


def _placed_label(
    label: str, place: Point, gap: float, dots: list[Point], taken: list[Box], height: float
) -> str:
    """Beside its station where no other is as near, or else further off on a thread. Its box joins `taken`."""
    (x, y), width = place, _label_width(label)
    beside = [(left, y + shift) for shift in (4, -3, 11) for left in (x + gap, x - gap - width)]
    beside += [(x - width / 2, y - gap - 1), (x - width / 2, y + gap + 10)]
    further = [(x - width * share, y + shift) for shift in (-20, 30, -34, 44) for share in (0.5, 0.1, 0.9)]
    for left, base in beside + further:
        box = (left, base - 11, left + width, base + 2)
        inside = left >= 0 and box[2] <= _WIDTH and box[1] >= 0 and box[3] <= height
        if not inside or any(_overlap(box, other) for other in taken):
            continue
        clearance = _distance(place, box) + 3 if (left, base) in beside else 7
        if all(_distance(dot, box) > clearance for dot in dots if dot != place):
            taken.append(box)
            thread = polyline([place, (x, box[3] if base < y else box[1])], "#566673", 0.7)
            # The width is an estimate, so the label hangs from the end that is nearer its station.
            start, anchor = (box[2], "end") if left < x - width / 2 else (left, "start")
            return thread * ((left, base) in further) + text(start, base, label, anchor=anchor)
    return ""


def _distance(point: Point, box: Box) -> float:
    x, y = point
    return math.hypot(max(box[0] - x, x - box[2], 0), max(box[1] - y, y - box[3], 0))


def _overlap(a: Box, b: Box) -> bool:
    return a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]
