"""Sums of hinges over all pairs of a topic's candidates, without listing the pairs.

The hinge of row i against row j is max(0, z), with z = 1 - (score_i - score_j). Once a topic is
sorted by score, the rows j with z > 0 are a suffix, so running sums give every total in one sweep.

For Newton's method the kink is rounded off: a hinge's slope rises from 0 to 1 across the *band*
|z| < `smoothing` / 2. With `smoothing` 0 the band is empty and the hinge is exact.
"""

from typing import NamedTuple

import numpy as np

from ir_lab.core.jit import kernel
from ir_lab.core.ragged import pieces, spans
from ir_lab.ltr.examples import BLOCK_ROWS


class Sweep(NamedTuple):
    """`rank_bounds` are exact. The rest describe the smoothed, weighted sum of hinges."""

    rank_bounds: np.ndarray
    gradient: np.ndarray
    slope_total: float


class Hinges:
    """Sweeps the topics that `offsets` delimit. It keeps the last order, which is seldom far off.

    >>> hinges = Hinges(np.array([0, 3]))
    >>> swept = hinges.sweep(np.array([2.0, 1.5, 0.0]), weights=np.array([1.0, 0.0, 0.0]))
    >>> swept.rank_bounds.tolist(), swept.gradient.tolist()
    ([1.5, 2.5, 6.5], [-1.0, 1.0, 0.0])
    """

    def __init__(self, offsets: np.ndarray) -> None:
        self._offsets = np.array(offsets, np.int64)
        self._order = np.arange(offsets[-1])
        self._bands = np.zeros((offsets[-1], 2), np.int64)
        self._blocks = pieces(self._offsets, BLOCK_ROWS)

    def sweep(self, scores: np.ndarray, weights: np.ndarray, smoothing: float = 0.0) -> Sweep:
        """Row i's rank bound is 1 + H_i; the gradient is that of sum_i weights_i * H_i."""
        _sort_topics(scores, self._offsets, self._order)
        return Sweep(*_sweep(scores, weights, smoothing, self._offsets, self._order, self._bands))

    def ranks(self, scores: np.ndarray) -> np.ndarray:
        """Each row's true rank. Of tied rows, the later one ranks higher."""
        _sort_topics(scores, self._offsets, self._order)
        sizes = np.diff(self._offsets)
        ranks = np.empty(len(scores))
        ranks[self._order] = -spans(-sizes, sizes)
        return ranks

    def band_scatter(self, features: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The sum of weights_i (x_i - x_j)(x_i - x_j)^T over the last sweep's band pairs."""
        scatter = np.zeros((features.shape[1],) * 2)
        for block in self._blocks:
            offsets = self._offsets[block.start : block.stop + 1]
            left, right = _band_factors(features, weights, offsets, self._order, self._bands)
            scatter += left.T @ right
        return (scatter + scatter.T) / 2


@kernel
def _sort_topics(scores: np.ndarray, offsets: np.ndarray, order: np.ndarray) -> None:
    """Put each topic's part of `order` in ascending order of score, then of row, in place.

    Insertion is quickest while the order is nearly right. When it has moved too many rows,
    Shell's wider gaps take over, so that a large topic never costs quadratic time.
    """
    for topic in range(len(offsets) - 1):
        rows = order[offsets[topic] : offsets[topic + 1]]
        if not _insert(scores, rows, 1, 8 * len(rows)):
            gap = len(rows)
            while gap > 1:
                gap = max(gap * 3 // 10, 1) | 1
                _insert(scores, rows, gap, len(rows) ** 2)


@kernel
def _insert(scores: np.ndarray, rows: np.ndarray, gap: int, moves: int) -> bool:
    for at in range(gap, len(rows)):
        row, place = rows[at], at
        while place >= gap:
            other = rows[place - gap]
            if scores[other] < scores[row] or (scores[other] == scores[row] and other < row):
                break
            rows[place] = other
            place -= gap
            moves -= 1
        rows[place] = row
        if moves < 0:
            return False
    return True


@kernel
def _sweep(
    scores: np.ndarray,
    weights: np.ndarray,
    smoothing: float,
    offsets: np.ndarray,
    order: np.ndarray,
    bands: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, float]:
    """Also records in `bands`, by place in `order`, where each row's band starts and stops."""
    bounds, gradient, slope_total = np.empty(len(scores)), np.empty(len(scores)), 0.0
    own_slope = min(1.0, 0.5 + 1.0 / smoothing)
    longest = 0
    for topic in range(len(offsets) - 1):
        longest = max(longest, offsets[topic + 1] - offsets[topic])
    ascending, prefix = np.empty(longest), np.zeros(longest + 1)
    # Row j's pull from all the others is constant + linear * score_j; these hold their changes.
    constant, linear = np.empty(longest + 1), np.empty(longest + 1)
    for topic in range(len(offsets) - 1):
        rows = order[offsets[topic] : offsets[topic + 1]]
        n = len(rows)
        for i in range(n):
            ascending[i] = scores[rows[i]] - scores[rows[n // 2]]  # centred, to keep digits
            prefix[i + 1] = prefix[i] + ascending[i]
            constant[i] = linear[i] = 0.0
        low = kink = high = 0
        for i in range(n):
            lead, weight = 1.0 - ascending[i], weights[rows[i]]
            while kink < i and lead + ascending[kink] <= 0.0:
                kink += 1
            # A row's hinge against itself is 1, which makes ranks start at 1.
            bounds[rows[i]] = (n - kink) * lead + prefix[n] - prefix[kink]
            lead += smoothing / 2
            while low < i and lead + ascending[low] <= 0.0:
                low += 1
            high = max(high, low)
            while high < n and lead + ascending[high] < smoothing:
                high += 1
            bands[offsets[topic] + i, 0], bands[offsets[topic] + i, 1] = low, high
            slopes = float(n - high)
            constant[high] += weight
            if high > low:
                slopes += ((high - low) * lead + prefix[high] - prefix[low]) / smoothing
                constant[low] += weight * lead / smoothing
                constant[high] -= weight * lead / smoothing
                linear[low] += weight / smoothing
                linear[high] -= weight / smoothing
            gradient[rows[i]] = -weight * slopes
            slope_total += weight * (slopes - own_slope)
        base = rate = 0.0
        for j in range(n):
            base += constant[j]
            rate += linear[j]
            gradient[rows[j]] += base + rate * ascending[j]
    return bounds, gradient, slope_total


@kernel
def _band_factors(
    features: np.ndarray,
    weights: np.ndarray,
    offsets: np.ndarray,
    order: np.ndarray,
    bands: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Two matrices, with a row for each row in some band pair, whose product is the scatter.

    Row r gives x_r, and degree_r x_r - 2 weight_r (the sum of x_j over its band).
    """
    size, width = offsets[-1] - offsets[0], features.shape[1]
    left, right = np.empty((size, width)), np.empty((size, width))
    window, change, opened = np.zeros(width), np.zeros(size + 1), np.zeros(size + 1, np.int64)
    used = 0
    for topic in range(len(offsets) - 1):
        rows = order[offsets[topic] : offsets[topic + 1]]
        band = bands[offsets[topic] : offsets[topic + 1]]
        for i in range(len(rows)):
            change[i], opened[i] = 0.0, 0
        for i in range(len(rows)):
            if weights[rows[i]] > 0.0:
                change[band[i, 0]] += weights[rows[i]]
                change[band[i, 1]] -= weights[rows[i]]
                opened[band[i, 0]] += 1
                opened[band[i, 1]] -= 1
        incoming, covering, start, stop = 0.0, 0, 0, 0
        for i in range(len(rows)):
            incoming += change[i]
            covering += opened[i]
            low, high = band[i, 0], band[i, 1]
            weight = weights[rows[i]] if high > low else 0.0
            if weight == 0.0 and covering == 0:
                continue
            if weight > 0.0:
                if low >= stop:
                    start = stop = low
                    for k in range(width):
                        window[k] = 0.0
                for j in range(stop, high):
                    entering = features[rows[j]]
                    for k in range(width):
                        window[k] += entering[k]
                for j in range(start, low):
                    leaving = features[rows[j]]
                    for k in range(width):
                        window[k] -= leaving[k]
                start, stop = low, high
            degree, own = incoming + weight * (high - low), features[rows[i]]
            for k in range(width):
                left[used, k] = own[k]
                right[used, k] = degree * own[k] - 2.0 * weight * window[k]
            used += 1
    return left[:used], right[:used]
