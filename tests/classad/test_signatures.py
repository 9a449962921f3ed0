"""The scheduler evaluates once for all ads with equal keys, so keys must never merge too much."""

import pytest

from kuntur.classad import UNDEFINED, Context, compile_expression, format_value, project
from tests.classad.grammar import SCALAR_NAMES, Grammar

SCALARS = [0, 1, 1.0, True, False, 0.0, -0.0, 7, "a", "A", "1,2", UNDEFINED]
CANDIDATES = dict.fromkeys([*SCALAR_NAMES, "p", "q"], SCALARS) | {
    "l": [(), (1, 2), (1.0, 2), ("a", UNDEFINED), 1],
    "n": [{}, {"p": 1}, {"p": True, "q": 2}, {"p": 1, "a": 2}, ({"p": 1},), ({"p": 2},), "a", UNDEFINED],
}


def paths(text):
    return {tuple(path.split(":")) if path != "*" else () for path in text.split()}


@pytest.mark.parametrize(
    ("text", "my", "target"),
    [
        ("1", "", ""),
        ("Memory", "memory", "memory"),
        ("MY.a + TARGET.b", "a", "b"),
        ('TARGET.Labels["A/b"] == MY.Labels.Zone', "labels:zone", "labels:a/b"),
        ("TARGET.Labels[MY.Key]", "key", "labels"),
        ('TARGET["Memory"]', "", "memory"),
        ('TARGET[strcat("a", "b")]', "", "*"),
        ("size(MY)", "*", ""),
        ("MY.Row[0].a", "row", ""),
        ("[a = 1].b", "b", ""),
    ],
)
def test_reads(text, my, target):
    expression = compile_expression(text)
    assert (expression.my_reads, expression.target_reads) == (paths(my), paths(target))


@pytest.mark.parametrize(
    "text", ["time()", "CurrentTime", "TARGET.CurrentTime", "[a = CurrentTime].a", "Time"]
)
def test_reads_time_just_when_the_value_follows_the_clock(text):
    expression = compile_expression(text)
    follows = expression.evaluate({}, {}, Context(1)) != expression.evaluate({}, {}, Context(2))
    assert expression.reads_time is follows


def test_projections_are_type_strict():
    values = [1, 1.0, True, "1", (1,), (True,), {"b": 1}, {"b": 1.0}, 0.0, -0.0, UNDEFINED]
    ads = [{}, *({"a": value} for value in values)]
    assert len({project(ad, [("a",)]) for ad in ads}) == len(ads)


def test_a_projection_ignores_other_labels():
    ads = [{"labels": {"zone": "a", "host": host}, "load": float("nan")} for host in "xyz"]
    assert len({project(ad, [("labels", "zone"), ("load",)]) for ad in ads}) == 1


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("KeyboardIdle > 900 && LoadAvg < 0.3 && TARGET.RequestMemory <= Memory", 4),
        ("RequestMemory <= Memory && KeyboardIdle > 900", 4),
        ('regexp("^desk", Name) && Owner == "me"', 1),
        ("KeyboardIdle - KeyboardIdle + TARGET.JobPrio", 1),
        ("time() - KeyboardIdle > 0 || TARGET.Urgent", 2),
    ],
)
def test_machines_that_all_differ_share_a_few_signatures(text, count):
    machines = [
        {"name": f"desk-{n}", "keyboardidle": n, "loadavg": n / 5500, "memory": 4096 << n % 2}
        for n in range(5500)
    ]
    expression, context = compile_expression(text), Context(1000)
    assert len({expression.signature(machine, context) for machine in machines}) == count


def test_a_signature_tells_apart_ads_that_leave_different_budgets():
    expression = compile_expression("sum(MY.Row) == sum(TARGET.Row)")
    short, long, target = ({"row": (0,) * length} for length in (1, 15_000, 10_000))
    context = Context(0)
    assert expression.holds(short, target, context)
    assert not expression.holds(long, target, context)
    assert expression.signature(short, context) != expression.signature(long, context)


def test_a_part_that_is_over_budget_but_may_not_be_reached_still_signs():
    expression, context = compile_expression("TARGET.Skip ? MY.a : sum(MY.Row)"), Context(0)
    assert len({expression.signature({"a": a, "row": (0,) * 30_000}, context) for a in (1, 1, 2)}) == 2


def similar_ads(dice, count):
    """Each differs from the last in one attribute, so that many pairs get equal keys."""
    ad = {name: dice.choice(values) for name, values in CANDIDATES.items() if dice.random() < 0.7}
    for _ in range(count):
        yield ad
        name = dice.choice(list(CANDIDATES))
        ad = {key: value for key, value in ad.items() if key != name}
        if dice.random() < 0.8:
            ad[name] = dice.choice(CANDIDATES[name])


@pytest.mark.parametrize("seed", range(3))
def test_equal_keys_mean_equal_values(seed):
    grammar, context = Grammar(seed), Context(0)
    for _ in range(500):
        expression = compile_expression(grammar.expression())
        targets = list(similar_ads(grammar.random, 8))
        target_keys = [project(target, sorted(expression.target_reads)) for target in targets]
        seen = {}
        for my in similar_ads(grammar.random, 16):
            my_keys = project(my, sorted(expression.my_reads)), expression.signature(my, context)
            for target, target_key in zip(targets, target_keys, strict=True):
                value = format_value(expression.evaluate(my, target, context))
                for my_key in enumerate(my_keys):
                    assert seen.setdefault((my_key, target_key), value) == value, (expression, my, target)
