import pytest

from tests.skill.stand_ins import write_market


@pytest.fixture(scope="session")
def market(tmp_path_factory):
    return write_market(tmp_path_factory.mktemp("market"))
