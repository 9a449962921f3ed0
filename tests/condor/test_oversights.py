"""Lines that HTCondor accepts, but that do not do what their author meant."""

import pytest


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("queue\nrequest_memory = 4GB", "request_memory is ignored, because it comes after the last queue"),
        ('queue\n+DataClasses = "customer"', "my.dataclasses is ignored, because it comes after"),
        ("args = 3 # the seed\nqueue", "the # and what follows are part of arguments"),
        (
            "arguments = $(Proces)\nqueue 2",
            "$(Proces) is not defined, so it is empty; did you mean $(process)?",
        ),
        ("arguments = $(sampel)\nqueue sample in a", "did you mean $(sample)?"),
    ],
)
def test_a_likely_mistake_earns_one_warning(desk, text, warning):
    (given,) = desk.submit(text).warnings
    assert warning in given


@pytest.mark.parametrize(
    "text",
    [
        "arguments = a#b\nqueue\narguments = 2\nqueue",
        "arg1 = a\narguments = $(arg1) $(arg2) $(extra) $(Proces:)\nqueue",
        "arguments = $(a) $(b)\nqueue a, b from (\nx, y;z w\nx,\n)",
    ],
)
def test_a_deliberate_form_earns_none(desk, text):
    assert desk.submit(text).warnings == []


@pytest.mark.parametrize(
    ("table", "warning"),
    [
        ("Sample,Rate\na,1\n", "rows.csv:1: queue: this row looks like a header"),
        ("a;1\nb;2\n", "rows.csv:1: queue: only commas and spaces separate values"),
        ("a;1,5\n", "rows.csv:1: queue: only commas and spaces separate values"),
        ('"a","1"\n', "rows.csv:1: queue: the quotes are part"),
        ("a,1,\n", "rows.csv:1: queue: the comma at the end of this row is part of $(rate)"),
        ("a,1\n,\n,\n", "rows.csv:2: queue: this row has only separators"),
    ],
)
def test_a_spreadsheet_s_table_earns_a_warning_at_its_row(desk, table, warning):
    desk.write("rows.csv", table)
    (given,) = desk.submit("queue sample, rate from rows.csv").warnings
    assert warning in given


def test_the_advice_about_a_header_skips_it(desk):
    desk.write("rows.csv", "sample,rate\na,1\n")
    result = desk.submit("arguments = $(sample) $(rate)\nqueue sample, rate from [1:] rows.csv")
    assert (result.arguments, result.warnings) == ([["a", "1"]], [])


@pytest.mark.parametrize("size", ["1,5GB", "4,096", "128,000 MB"])
def test_a_comma_inside_a_size_is_not_taken_for_a_list(desk, size):
    (cause,) = desk.causes(desk.submit, f"request_memory = {size}\nqueue")
    assert cause.startswith("job.sub:1: request_memory: a comma separates sizes")


def test_a_pattern_among_the_outputs_is_refused_at_its_line(desk):
    desk.spools = True
    (cause,) = desk.causes(desk.submit, "transfer_output_files = *.csv\nqueue")
    assert cause.startswith("job.sub:1: transfer_output_files: '*.csv' is a pattern")
