import pytest
from shop import import_shop


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    return import_shop(tmp_path_factory.mktemp("shop"))
