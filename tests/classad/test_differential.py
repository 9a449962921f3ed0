"""Random expressions must give what HTCondor gives. KUNTUR_CLASSAD_SEEDS=N runs N seeds."""

import importlib.util
import os

import pytest

from kuntur.classad import Context, compile_expression, pair_ads, read_ad
from tests.classad.grammar import Grammar
from tests.classad.oracle import NO_ANSWER, ask_htcondor, describe

SEEDS = int(os.environ.get("KUNTUR_CLASSAD_SEEDS", "3"))
PAIRS_OF_ADS = 200
EXPRESSIONS_PER_PAIR = 20


def ask_kuntur(text, my, target):
    context = Context(0)
    return describe(compile_expression(text).evaluate(*pair_ads(my, target, context), context))


@pytest.mark.skipif(importlib.util.find_spec("htcondor2") is None, reason="htcondor has Linux wheels only")
@pytest.mark.parametrize("seed", range(SEEDS))
def test_random_expressions_agree_with_htcondor(seed):
    grammar = Grammar(seed)
    cases, ours = [], []
    for _ in range(PAIRS_OF_ADS):
        texts = grammar.ad(), grammar.ad()
        ads = [read_ad(text) for text in texts]
        for _ in range(EXPRESSIONS_PER_PAIR):
            expression = grammar.expression()
            cases.append((expression, *texts))
            ours.append(ask_kuntur(expression, *ads))

    theirs = ask_htcondor(cases)

    mismatches = [
        {"case": case, "kuntur": our, "htcondor": their}
        for case, our, their in zip(cases, ours, theirs, strict=True)
        if their not in (our, NO_ANSWER)
    ]
    assert mismatches == []
    assert theirs.count(NO_ANSWER) < len(cases) / 100
    assert theirs.count("error") + theirs.count("undefined") < len(cases) / 2
