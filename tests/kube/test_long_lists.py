"""Decoding one long list in parts."""

import asyncio

import orjson
import pytest

from kuntur.api.names import API_VERSION
from kuntur.kube import long_lists
from kuntur.kube.client import ApiError
from kuntur.kube.long_lists import in_parts


def item(number, **spec):
    return {"apiVersion": API_VERSION, "kind": "Job", "metadata": {"name": f"job-{number}"}, "spec": spec}


def listed(items):
    return orjson.dumps({"apiVersion": API_VERSION, "items": items, "metadata": {"resourceVersion": "7"}})


def parts_of(text, size):
    async def chunks():
        for start in range(0, len(text), size):
            yield text[start : start + size]

    async def read():
        return [part async for part in in_parts(chunks())]

    return asyncio.run(read())


@pytest.mark.parametrize("size", [1, 7, 100, 400])
def test_the_parts_add_up_to_the_list_even_if_items_hold_what_looks_like_items(size):
    lookalikes = {"inner": [item(0), item(1)], "text": listed([item(2), item(3)]).decode()}
    items = [item(number, **(lookalikes if number % 5 == 0 else {})) for number in range(40)]
    parts = parts_of(listed(items), size)
    assert [each for part in parts for each in part["items"]] == items
    assert max(len(part["items"]) for part in parts) <= 10
    assert parts[-1]["metadata"] == {"resourceVersion": "7"}


def test_a_list_that_is_cut_short_is_an_error():
    with pytest.raises(ApiError, match="cut short"):
        parts_of(listed([item(number) for number in range(9)])[:-50], 100)


def test_an_item_full_of_lookalikes_is_not_decoded_again_and_again(monkeypatch):
    decoded = []
    monkeypatch.setattr(long_lists, "decode", lambda text: decoded.append(len(text)) or orjson.loads(text))
    text = listed([item(0), item(1, inner=[item(number) for number in range(1000)]), item(2)])
    assert sum(len(part["items"]) for part in parts_of(text, 100)) == 3
    assert sum(decoded) < 4 * len(text)
