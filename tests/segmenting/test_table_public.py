import pytest
from sklearn.ensemble import HistGradientBoostingClassifier

from benchmarks import table_quality


@pytest.mark.parametrize("name", ["telco.csv", "bigml_churn_french.csv"])
def test_segments_close_most_of_the_gap_and_stay_real(name, public_data, tmp_path, monkeypatch):
    monkeypatch.setattr(table_quality, "SPLITS", 1)
    monkeypatch.setattr(table_quality, "peers", lambda seed: [HistGradientBoostingClassifier()])
    (result,) = table_quality.measure(public_data / "tables" / name, None, tmp_path)
    k_means, ours, best_model, described, smallest, largest, risk = result
    assert ours - k_means > 0.7 * (best_model - k_means)
    assert risk > best_model - 0.015
    assert described > 0.8
    assert 0.02 < smallest < largest < 0.5
