"""Fit the Plackett-Luce model to complete rankings."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

PRIOR_PRECISION = 1e-3
"""Of a zero-mean Gaussian prior on the log-strengths. It keeps them finite where a method never loses."""
MAX_GRADIENT_PER_RANKING = 1e-5


def fit_strengths(orders: np.ndarray) -> np.ndarray:
    """Return the maximum a posteriori strengths, of shape (methods,), which sum to 1.

    `orders` has shape (rankings, methods), and each row lists method indices, best first. The loss is strictly
    convex, so the optimum exists and is unique even for unanimous rankings.
    """
    distinct_orders, counts = np.unique(orders, axis=0, return_counts=True)
    result = minimize(
        _compute_loss_and_gradient,
        np.zeros(orders.shape[1]),
        args=(distinct_orders, counts),
        jac=True,
        method="L-BFGS-B",
        options={"ftol": 0, "gtol": 1e-8, "maxcor": 30},
    )
    # `result.success` is also false where rounding ends the line search at the optimum.
    max_gradient = np.abs(result.jac).max()
    if not max_gradient <= MAX_GRADIENT_PER_RANKING * len(orders):
        raise ArithmeticError(f"the Plackett-Luce fit stopped at a gradient of {max_gradient:g}: {result.message}")
    return softmax(result.x)


def _compute_loss_and_gradient(
    log_strengths: np.ndarray, orders: np.ndarray, counts: np.ndarray
) -> tuple[float, np.ndarray]:
    """Return the negative log-posterior and its gradient. Row i of `orders` occurs `counts[i]` times."""
    ranked = log_strengths[orders]
    # At each rank, the log of the total strength of the methods not yet chosen.
    log_totals = np.logaddexp.accumulate(ranked[:, ::-1], axis=1)[:, ::-1]
    # Each method's probability of being chosen, summed over the ranks up to its own.
    expected_wins = np.exp(ranked + np.logaddexp.accumulate(-log_totals, axis=1))
    loss = counts @ (log_totals - ranked).sum(axis=1) + PRIOR_PRECISION / 2 * log_strengths @ log_strengths
    gradient = np.bincount(orders.ravel(), weights=(counts[:, None] * (expected_wins - 1)).ravel())
    return float(loss), gradient + PRIOR_PRECISION * log_strengths
