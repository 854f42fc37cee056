"""The price of running a private algorithm a geometric number of times and keeping the best run.

Assumes that the runs are independent and alike, and that nothing else of them is shown.
Claim: with a mean of m runs, each epsilon-DP, the best is 3 epsilon-DP. If each has Renyi
divergence e(a) at order a, the best has e(a) + 2 (1 - 1/b) e(b) + 2 log(m) / b + log(m) / (a - 1),
for any order b (Papernot and Steinke 2022, Theorem 2, with eta = 1 and gamma = 1/m).

A run that is mu-GDP composed with a (0, d) step has the laws (1 - d) P + d P' and (1 - d) Q + d Q'
on two neighbours, where P and Q are mu-GDP (Blackwell's theorem; Dong, Roth, Su 2019). The weight d
is the same for both. So on both, some run draws from the second part with one chance, m d at most.
Given that none does, the runs follow P or Q, and their number is geometric with the chance
1 - (1 - 1/m)(1 - d) of stopping. Its mean is under m, and the bound grows with the mean.

Here mu and d must bound every run that could occur, and not only the best.
Guarded by tests/evaluation/test_search.py, against dp-accounting and exact laws.
"""

import math

import numpy as np

from hushfit._utils.arrays import Floats
from hushfit._utils.validation import Neighbors
from hushfit.accounting._events import ApproximateDP, Event, Gaussian, GaussianDP
from hushfit.accounting._renyi import renyi_epsilon
from hushfit.accounting._tally import leaves

PURE_FACTOR = 3.0


def gaussian_cost(run: Event, neighbors: Neighbors) -> tuple[float, float]:
    """The mu and the extra delta of the releases in a Gaussian stage."""
    kappa, squares, extra = 2 if neighbors == "replace" else 1, 0.0, 0.0
    for event, count in leaves(run, neighbors).items():
        if isinstance(event, Gaussian):
            mu = kappa / event.noise_multiplier if event.noise_multiplier else math.inf
            squares += count * mu * mu
        elif isinstance(event, GaussianDP):
            squares += count * event.mu * event.mu
        elif isinstance(event, ApproximateDP) and event.epsilon == 0:
            extra += count * event.delta
        else:
            squares = math.inf
    return math.sqrt(squares), extra


def search_epsilon(mu: float, extra_delta: float, mean_runs: int, delta: float) -> float:
    rho, log_runs, rest = mu * mu / 2, math.log(mean_runs), delta - mean_runs * extra_delta
    if rest <= 0 or not 0 < rho < math.inf:
        return 0.0 if rho == 0 and rest >= 0 else math.inf
    order = max(1.0, math.sqrt(log_runs / rho))
    constant = 2 * (rho * (order - 1) + log_runs / order)

    def cumulant(t: Floats) -> Floats:
        return np.asarray(t * (rho * (t + 1) + constant) + log_runs)

    return renyi_epsilon(cumulant, rest)


def run_mu(epsilon: float, extra_delta: float, mean_runs: int, delta: float) -> float:
    """The largest mu of one run, rounded down, for which the search costs (epsilon, delta)."""
    safe, unsafe = 1e-30, 2 * math.sqrt(epsilon) + 1
    for _ in range(40):
        middle = math.sqrt(safe * unsafe)
        if search_epsilon(middle, extra_delta, mean_runs, delta) <= epsilon:
            safe = middle
        else:
            unsafe = middle
    return safe
