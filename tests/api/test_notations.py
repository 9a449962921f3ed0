import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kuntur.api.fields.items import config_map_lines
from kuntur.api.notations.indexes import IndexSet
from kuntur.api.notations.quantities import format_amount, parse_amounts, parse_quantity
from kuntur.api.notations.times import format_duration, parse_duration, parse_time
from tests.manifests import config_map


@pytest.mark.parametrize(
    "written", [5400, "5400", "5400s", "90m", "1h30m", "1h 30m", "1.5h", "1H30M", " 90m "]
)
def test_ways_to_write_a_duration(written):
    assert format_duration(parse_duration(written)) == "1h30m"


@pytest.mark.parametrize("written", ["", "-5", "1.5", "1h30", "5ms", "1:30", "soon", True, "999999999d"])
def test_what_is_no_duration(written):
    with pytest.raises(ValueError, match=r"not a duration|100 years"):
        parse_duration(written)


def test_a_time_needs_a_zone():
    assert parse_time("2026-03-02T10:00:00+01:00") == parse_time("2026-03-02 09:00:00z")
    with pytest.raises(ValueError, match="no time zone"):
        parse_time("2026-03-02T09:00:00")


def test_quantities_round_up_to_whole_amounts():
    written = {"cpu": 0.25, "memory": "1.5Gi", "a": "1e3", "b": "2k", "c": "100m", "d": "1E"}
    assert parse_amounts(written) == {
        "cpu": 250,
        "memory": 3 * 2**29,
        "a": 1000,
        "b": 2000,
        "c": 1,
        "d": 10**18,
    }
    assert [format_amount("cpu", 1500), format_amount("memory", 3 * 2**29)] == ["1500m", "1536Mi"]


@pytest.mark.parametrize("written", ["4GB", "4gi", "-1", "", "1e999", "NaN", "1 Gi"])
def test_what_is_no_quantity(written):
    with pytest.raises(ValueError, match="not a quantity"):
        parse_quantity(written)


@pytest.mark.parametrize("stored", ["1e102", "10e2147483646", "1" * 40, "1" * 40 + "E"])
def test_an_amount_of_any_size_that_the_api_server_stores_can_be_read(stored):
    assert parse_amounts({"memory": stored}) == {"memory": 10**99}


@settings(derandomize=True)
@given(st.lists(st.tuples(st.integers(0, 60), st.integers(0, 6))), st.integers(0, 70))
def test_an_index_set_behaves_as_a_set(ranges, probe):
    indexes, plain = IndexSet(), set()
    for start, length in ranges:
        indexes.add_range(start, start + length)
        plain.update(range(start, start + length))

    assert (list(IndexSet.parse(str(indexes))), len(indexes)) == (sorted(plain), len(plain))
    assert (probe in indexes) == (probe in plain)
    assert indexes.first_from(probe) == min((each for each in plain if each >= probe), default=None)
    assert indexes.gap_from(probe) == min(set(range(probe, 72)) - plain)


def test_ranges_are_written_merged_and_in_order():
    assert str(IndexSet.parse("19, 5 - 17,0-6,")) == "0-17,19"
    with pytest.raises(ValueError, match="runs backwards"):
        IndexSet.parse("9-3")


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (config_map("rows", {"a": "{}"}, immutable=False), "immutable: true"),
        (config_map("rows", {"a": "\n"}), "holds no items"),
        (config_map("rows", {"a": '{}\n\n{"N": }'}), "key a, line 3, column 7"),
        (config_map("rows", {"a": "[1]"}), "line 1: must be a map"),
        (config_map("rows", {"a": '{"A B": 1}'}), "cannot name an environment variable"),
        (config_map("rows", {"a": '{"KUNTUR_INDEX": 1}'}), "Kuntur's"),
        (config_map("rows", {"a": '{"N": [1]}'}), "the value of N"),
    ],
)
def test_bad_items_are_named(body, cause):
    with pytest.raises(ValueError, match=cause):
        config_map_lines(body, "rows", None)
