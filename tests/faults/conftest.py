import pytest

from tests.faults.proxy import proxied


@pytest.fixture
def proxy(site):
    """The operator goes through it."""
    with proxied(site.cluster) as started:
        site.operator.stop()
        site.start_operator("--context", started.context, "--stuck-after", "30")
        yield started
        site.operator.stop()
