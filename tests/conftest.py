from collections.abc import Iterator

import pytest

from tests.cluster import Cluster, running_cluster


@pytest.fixture(scope="session")
def cluster(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Cluster]:
    """A real control plane with our CRDs and the node emulator, but no nodes and no operator."""
    with running_cluster(tmp_path_factory.mktemp("cluster")) as started:
        yield started
