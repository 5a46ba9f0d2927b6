"""Made-up data, for the demo and the examples."""

import numpy as np
import pandas as pd

# Each level's share of the customers, and what it adds to the log odds of owning the product.
_TRAITS = {
    "EDUCATION": {
        "School": (0.42, -0.3),
        "College": (0.27, -0.1),
        "Bachelor": (0.2, 0.3),
        "Master": (0.08, 0.7),
        "Doctor": (0.03, 0.9),
    },
    "OCCUPATION": {
        "Clerk": (0.2, -0.2),
        "Craft": (0.2, 0.1),
        "Manager": (0.14, 0.8),
        "Retired": (0.08, 0.5),
        "Sales": (0.15, 0.0),
        "Service": (0.15, -0.6),
        "Student": (0.08, -1.6),
    },
    "HOUSEHOLD_SIZE": {
        "1": (0.2, -1.2),
        "2": (0.3, 0.0),
        "3": (0.28, 0.6),
        "4-5": (0.17, 0.8),
        "6+": (0.05, -0.2),
    },
}


def synthetic_customers(n_rows: int = 5000, seed: int = 0) -> pd.DataFrame:
    """Generated customers. HOME_THEATER_PACKAGE, 0 or 1, depends on the other columns, noisily."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"CUST_ID": np.arange(n_rows) + 100_001})
    odds = rng.logistic(-0.5, size=n_rows)
    for name, levels in _TRAITS.items():
        shares, effects = zip(*levels.values(), strict=True)
        drawn = rng.choice(len(levels), n_rows, p=shares)
        table[name] = np.array(list(levels))[drawn]
        odds += np.array(effects)[drawn]
    spend = rng.lognormal(6, 0.7, n_rows)
    table["YEARLY_SPEND"] = np.where(rng.random(n_rows) < 0.05, np.nan, spend.round(2))
    table["HOME_THEATER_PACKAGE"] = (odds + np.log(spend) - 6 > 0).astype(np.int64)
    return table
