import json
import pickle
from datetime import date, datetime

import pytest

from app.errors import InputError
from app.verdict import VerdictSettings, earlier_settings


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("lots", 0),
        ("lots", 1.5),
        ("lots", True),
        ("capital", 0),
        ("capital", float("inf")),
        ("capital", "10 lakh"),
        ("slippage", -1),
        ("slippage", float("nan")),
        ("price_in", -0.1),
        ("price_out", float("nan")),
        ("model_cutoff", "last June"),
        ("trade", "stock"),
        ("tried", 0),
        ("risk", 0),
        ("daily_loss", -5000),
        ("margin", 101),
        ("rupees_per_unit", 0),
        ("min_days_to_expiry", -1),
        ("strike_offset", 0.5),
        ("model_cutoff", datetime(2024, 1, 1, 9, 15)),
    ],
)
def test_a_bad_setting_is_refused_by_its_flag(field, value):
    with pytest.raises(InputError, match=f"--{field.replace('_', '-')} .*should"):
        VerdictSettings(**{field: value})


def test_settings_survive_a_pickle_and_metrics_json(tmp_path):
    settings = VerdictSettings(2, 5e5, 0, "mine.toml", date(2024, 3, 31), 0.5, 2)
    assert settings.rates == tmp_path / "mine.toml"
    assert pickle.loads(pickle.dumps(settings)) == settings
    assert earlier_settings(tmp_path) == VerdictSettings()
    stored = {"format_version": 1, "settings": settings.as_json()}
    (tmp_path / "metrics.json").write_text(json.dumps(stored))
    assert earlier_settings(tmp_path) == settings


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ('{"format_version": 99}', "newer"),
        ("{", "damaged"),
        ("[]", "damaged"),
        ('{"format_version": 1}', "damaged"),
    ],
)
def test_a_newer_or_damaged_metrics_file_is_refused(tmp_path, content, complaint):
    (tmp_path / "metrics.json").write_text(content)
    with pytest.raises(InputError, match=rf"metrics\.json.*{complaint}"):
        earlier_settings(tmp_path)
