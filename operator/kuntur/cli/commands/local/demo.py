"""`kuntur demo`."""

from kuntur.sandbox import extra


def demo() -> None:
    """Watch fair share at work on a temporary sandbox.

    One batch fills the pool. A second batch and then a second user arrive, and each gets a share.
    Then a real script runs over real files, and its results come back.

    \b
    Examples:
      kuntur demo
    """
    extra.require()
    from kuntur import interrupts
    from kuntur.sandbox.demo import tour

    interrupts.run(tour.give())
