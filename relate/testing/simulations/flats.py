"""Flats and their rents: the table of 'relate demo'."""

import numpy as np
import pandas as pd

from relate.testing.simulations.simulation import Simulation, within


def flats(seed: int, rows: int = 3000) -> Simulation:
    """A table with a story for the report to find.

    The distance to the centre drives the rent. The total area is the sum of three others. A high
    floor is worth more with a lift and less without. Older buildings cost more to heat, and both
    lower the rent, but only add up. The day of the listing means nothing.
    """
    rng = np.random.default_rng(seed)
    distance, floor = rng.gamma(2.5, 2, rows).round(1), rng.integers(0, 9, rows)
    living, bedrooms, kitchen = (rng.gamma(16, mean / 16, rows).round() for mean in (26, 24, 10))
    lift, age = rng.random(rows) < 0.5, rng.integers(0, 100, rows)
    heating = (50 + 0.9 * age + rng.normal(0, 16, rows)).clip(10).round()
    area = living + bedrooms + kitchen
    rent = 700 + 1100 * np.exp(-distance / 4) + 11 * area + 40 * np.where(lift, 1, -1) * (floor - 3)
    rent += rng.normal(0, 60, rows) - 1.5 * age - 1.5 * heating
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
        "day listed": rng.choice(["Mon", "Tue", "Wed", "Thu", "Fri"], rows),
    }
    X = pd.DataFrame(table)
    dependence, interaction = within(X, [(2, 3, 4, 5), (8, 9)]), within(X, [(6, 7)])
    return Simulation(X, pd.Series(rent.round(), name="rent"), dependence, interaction)
