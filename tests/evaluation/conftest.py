import numpy as np
import pandas as pd
import pytest

from oml.core.connection import current_engine


@pytest.fixture
def scored():
    """Makes customers with a 0/1 label Y, a calibrated score S and a weaker score T."""

    def make(n_rows=2000, seed=0, digits=15, shift=-1.0):
        random = np.random.default_rng(seed)
        signal = random.normal(shift, 1.5, n_rows)
        chance = 1 / (1 + np.exp(-signal))
        blurred = 1 / (1 + np.exp(-signal - random.normal(0, 1, n_rows)))
        return pd.DataFrame(
            {
                "ID": np.arange(n_rows),
                "Y": (random.random(n_rows) < chance).astype(int),
                "S": chance.round(digits),
                "T": blurred.round(digits),
                "W": random.lognormal(size=n_rows),
                "TIMES": random.integers(0, 4, n_rows),
                "REGION": random.choice(["north", "O'Neil", "東京"], n_rows),
            }
        )

    return make


@pytest.fixture(params=["sorted here", "sorted by the engine"])
def either_sort(request, engine, monkeypatch):
    """Runs a test on both ways of ordering the scores."""
    if request.param == "sorted by the engine":
        monkeypatch.setattr(current_engine(), "embedded", False)
        monkeypatch.setattr("oml.evaluation.runs._BATCH_RUNS", 100)
