import pytest

from tests.skill.stand_ins import write_market
from tests.support.once import read_once


@pytest.fixture(scope="session")
def market(tmp_path_factory):
    return read_once(write_market(tmp_path_factory.mktemp("market")))
