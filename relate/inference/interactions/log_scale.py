"""Effects that multiply look like interactions. Do they vanish in the logarithm of the target?"""

import numpy as np

from relate.inference.interactions.results import Interactions
from relate.inference.interactions.search import PairSearch
from relate.stats.additive import AdditiveModel
from relate.stats.families import Gaussian, Response

#: The pairs are only tested again, so they need be fitted only roughly.
MOST_PRODUCTS = 32
#: A pair has vanished if it is no longer confirmed, and at most this share of its gain is left. A weak pair
#: can fail a second test by chance, but it then keeps much of its gain.
MOST_GAIN_LEFT = 0.2


def count_vanishing(found: Interactions) -> int:
    """How many of the confirmed pairs vanish in the logarithm; 0 unless the target is a positive number."""
    response, confirmed = found.model.response, found.search.confirmed
    if not (confirmed and isinstance(response.family, Gaussian) and (response.values > 0).all()):
        return 0
    candidates = np.zeros(found.search.candidates.shape, bool)
    candidates[tuple(np.transpose(list(confirmed)))] = True
    model = AdditiveModel(
        found.variables.each, Response.of(Gaussian(), np.log(response.values), response.weights)
    )
    # Once half are confirmed again, most cannot vanish.
    half = (len(confirmed) + 1) // 2
    search = PairSearch(
        model, candidates, found.search.units, most_confirmed=half, most_products=MOST_PRODUCTS
    )
    search.confirm_all()
    if search.is_full:
        return 0
    left = [pair for pair in confirmed if pair not in search.confirmed]
    return sum(search.test(pair).gain <= MOST_GAIN_LEFT * confirmed[pair].gain for pair in left)
