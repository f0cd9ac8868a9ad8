from pathlib import Path

import pandas as pd
import pytest

from app.cli import main
from app.dataio import load_data
from tests.support.paths import SAMPLE


@pytest.mark.slow
def test_data_directory_is_what_the_command_writes():
    assert main(["sample", "new"]) == main(["sample", "new"]) == 0
    written, shipped = load_data("new"), load_data(SAMPLE)
    assert written.synthetic
    assert written.tables.keys() == shipped.tables.keys()
    for name in shipped.tables:
        pd.testing.assert_frame_equal(written.tables[name].frame, shipped.tables[name].frame)


def test_users_data_is_never_written_over(capsys):
    Path("mine").mkdir()
    Path("mine/news.csv").write_text("datetime_ist,Article_summary\n2024-01-01,synthetic rubber up")
    assert main(["sample", "mine"]) == 2
    assert "news.csv is not the sample's" in capsys.readouterr().err
    assert [path.name for path in Path("mine").iterdir()] == ["news.csv"]
