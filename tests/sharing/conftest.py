import pytest

from tests.clinic import store_from
from tests.sharing.planted import NAME, RECORD, planted_tables


@pytest.fixture(scope="session")
def hospital(tmp_path_factory):
    folder = tmp_path_factory.mktemp(f"{NAME}-{RECORD}")
    return store_from(folder, planted_tables(), source=NAME)
