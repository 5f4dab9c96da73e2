"""The river's picture holds all that is drawn on it."""

from xml.etree import ElementTree

from hypothesis import given
from hypothesis import strategies as st

from wq_pipeline.hydrology.network import Node, Reach, RiverNetwork
from wq_pipeline.reports.maps import river_map


@st.composite
def rivers(draw, placed):
    """Trees of stations. Their names are of square glyphs, so each is one font size wide in any font."""
    names = [chr(0x4E00 + n) * draw(st.integers(1, 40)) for n in range(draw(st.integers(2, 25)))]
    lon, lat = (st.floats(100, 101), st.floats(30, 30.4)) if placed else (st.none(), st.none())
    nodes = {name: Node(name, True, draw(lon), draw(lat)) for name in names}
    reaches = [Reach(name, draw(st.sampled_from(names[:n]))) for n, name in enumerate(names) if n]
    return RiverNetwork(nodes, tuple(reaches))


@given(rivers(placed=True) | rivers(placed=False))
def test_every_station_and_label_is_inside_the_picture(river):
    picture = ElementTree.fromstring(river_map(river))
    width, height, size = (float(picture.get(key)) for key in ("width", "height", "font-size"))
    dots = picture.findall(".//{*}circle")
    assert len(dots) == len(river.nodes)
    for dot in dots:
        assert 0 < float(dot.get("cx")) < width
        assert 0 < float(dot.get("cy")) < height
    for label in picture.findall(".//{*}text"):
        length = size * len(label.text)
        left = float(label.get("x")) - length * (label.get("text-anchor") == "end")
        assert 0 <= left <= width - length
        assert size - 1 <= float(label.get("y")) < height


def test_a_river_that_runs_due_east_has_room_for_its_names():
    names = [f"Mill Bridge {n}" for n in range(8)]
    nodes = {name: Node(name, True, 100 + n / 20, 30) for n, name in enumerate(names)}

    picture = ElementTree.fromstring(river_map(RiverNetwork(nodes, ())))

    assert sorted(label.text for label in picture.findall(".//{*}text")) == names
