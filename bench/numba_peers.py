"""What a careful user would write in Numba: Newton's method, both bounds fused in each pass."""

import numba
import numpy as np

jit = numba.njit(fastmath=True)
parallel = numba.njit(fastmath=True, parallel=True)


@parallel
def read(x):
    total = 0.0
    for i in numba.prange(len(x)):
        total += x[i]
    return total


def _constant_k(x, k):
    n, total = len(x), 0.0
    for i in numba.prange(n):
        total += x[i]
    low = high = total / n
    last_below = last_above = -1.0
    while True:
        under = over = below = above = 0.0
        for i in numba.prange(n):
            value = x[i]
            is_below, is_above = np.float64(value < low), np.float64(value > high)
            under += is_below * value
            below += is_below
            over += is_above * value
            above += is_above
        low = (total + (k - 1) * under) / (n + (k - 1) * below)
        high = (total + (k - 1) * over) / (n + (k - 1) * above)
        if below == last_below and above == last_above:
            return low, high
        last_below, last_above = below, above


constant_k, _one_row = parallel(_constant_k), jit(_constant_k)


@parallel
def weighted(x, l, u):
    low = high = 0.0
    for _ in range(100):
        sum_low = mass_low = sum_high = mass_high = 0.0
        for i in numba.prange(len(x)):
            least, most = l[i], u[i]
            w_low = most if x[i] < low else least
            w_high = most if x[i] > high else least
            sum_low += w_low * x[i]
            mass_low += w_low
            sum_high += w_high * x[i]
            mass_high += w_high
        moved = abs(sum_low / mass_low - low) + abs(sum_high / mass_high - high)
        low, high = sum_low / mass_low, sum_high / mass_high
        if moved < 1e-13:
            break
    return low, high


@parallel
def rows(x, k):
    out = np.empty((2, len(x)))
    for row in numba.prange(len(x)):
        out[0, row], out[1, row] = _one_row(x[row], k)
    return out


@parallel
def columns(x, k):
    """Copying 16 columns at a time beats both striding down each and sweeping whole rows."""
    n, m = x.shape
    out = np.empty((2, m))
    for tile in numba.prange((m + 15) // 16):
        first = 16 * tile
        width = min(16, m - first)
        copy = np.empty((width, n))
        for i in range(n):
            for j in range(width):
                copy[j, i] = x[i, first + j]
        for j in range(width):
            out[0, first + j], out[1, first + j] = _one_row(copy[j], k)
    return out
