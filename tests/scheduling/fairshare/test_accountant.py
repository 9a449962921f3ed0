import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kuntur.scheduling.fairshare.accountant import Accountant

DAY = 86_400


def test_usage_is_half_reached_in_one_half_life_and_half_forgotten_in_the_next():
    accountant = Accountant(DAY)
    account = accountant.account("ann", 0)

    accountant.charge(account, 100_000, 0)
    accountant.charge(account, -100_000, DAY)
    assert account.real == pytest.approx(50.25)

    accountant.settle(account, 2 * DAY)
    assert (account.real, account.usage_seconds) == pytest.approx((25.125, 100 * DAY))


@settings(derandomize=True)
@given(
    st.dictionaries(st.integers(0, 9 * DAY), st.integers(0, 5000), max_size=8),
    st.sets(st.integers(0, 9 * DAY), max_size=30),
)
def test_priority_does_not_depend_on_how_often_it_is_settled(usage, glances):
    def priorities(times):
        accountant = Accountant(DAY)
        account = accountant.account("ann", 0)
        for now in sorted({*times, 9 * DAY + 31}):
            accountant.charge(account, usage.get(now, account.allocated) - account.allocated, now)
        return account.real, account.standing

    assert priorities(usage) == pytest.approx(priorities({*usage, *glances}))


def test_the_time_since_a_save_is_charged_at_what_still_runs():
    accountant = Accountant(DAY)
    accountant.charge(accountant.account("busy", DAY), 10_000, DAY)

    accountant.restore({"busy": (4, 0), "away": (4, 0)}, saved_at=0)
    accountant.settle_all(DAY)

    assert {name: each.real for name, each in accountant.accounts.items()} == pytest.approx(
        {"busy": 7, "away": 2}
    )


def test_only_an_account_that_has_decayed_and_has_no_jobs_is_dropped():
    accountant = Accountant(DAY)
    accountant.restore({"spent": (1, 0), "waiting": (1, 0), "heavy": (100, 0)}, saved_at=0)

    accountant.drop_spent(2 * DAY, in_use={"waiting"})

    assert set(accountant.accounts) == {"waiting", "heavy"}
