"""The simulated table of 'relate demo'."""

import numpy as np
import pandas as pd

TITLE = "Monthly rent of flats (simulated data)"
TARGET = "rent"


def simulated_flats(seed: int, count: int = 3000) -> pd.DataFrame:
    """A table with a story for the report to find.

    The distance to the centre drives the rent. The total area is the sum of three others. A high
    floor is worth more with a lift and less without. Older buildings cost more to heat, and both
    lower the rent, but only add up. The day of the listing means nothing.
    """
    rng = np.random.default_rng(seed)
    distance, floor = rng.gamma(2.5, 2, count).round(1), rng.integers(0, 9, count)
    living, bedrooms, kitchen = (rng.gamma(16, mean / 16, count).round() for mean in (26, 24, 10))
    lift, age = rng.random(count) < 0.5, rng.integers(0, 100, count)
    heating = (50 + 0.9 * age + rng.normal(0, 16, count)).clip(10).round()
    area = living + bedrooms + kitchen
    rent = 700 + 1100 * np.exp(-distance / 4) + 11 * area + 40 * np.where(lift, 1, -1) * (floor - 3)
    rent += rng.normal(0, 60, count) - 1.5 * age - 1.5 * heating
    table = {
        "km to centre": distance,
        "total area": area,
        "living room area": living,
        "bedroom area": bedrooms,
        "kitchen area": kitchen,
        "floor": floor,
        "lift": np.where(lift, "yes", "no"),
        "building age": age,
        "heating bill": heating,
        "day listed": rng.choice(["Mon", "Tue", "Wed", "Thu", "Fri"], count),
        TARGET: rent.round(),
    }
    return pd.DataFrame(table, index=pd.RangeIndex(1, count + 1, name="row"))
