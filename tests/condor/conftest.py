import pytest

from tests.condor.desk import SHELLS, Desk


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path, SHELLS[0])


@pytest.fixture(params=SHELLS, ids=lambda shell: shell[0].rpartition("/")[2])
def shell_desk(tmp_path, request):
    """Once for each shell that images commonly have."""
    return Desk(tmp_path, request.param)
