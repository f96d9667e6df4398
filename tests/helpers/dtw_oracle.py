"""Plain numpy DTW: the specification that the C kernel is compared with."""

import numpy as np

PREDECESSORS = {
    "type1": [(1, 1), (2, 1), (1, 2)],
    "type2": [(1, 1), (1, 0), (0, 1)],
    "symmetric": [(1, 1), (1, 0), (0, 1)],
}


def compute_costs(query, reference, metric="euclidean"):
    a = np.asarray(query, float).reshape(len(query), 1, -1)
    b = np.asarray(reference, float).reshape(1, len(reference), -1)
    if metric == "cosine":
        norms = np.linalg.norm(a, axis=2) * np.linalg.norm(b, axis=2)
        return 1 - (a * b).sum(axis=2) / np.where(norms > 0, norms, 1)
    if metric == "manhattan":
        return abs(a - b).sum(axis=2)
    squares = ((a - b) ** 2).sum(axis=2)
    return np.sqrt(squares) if metric == "euclidean" else squares


def compute_region(m, n, window=None, slack=0, free_begin=False, free_end=False):
    i, j = np.indices((m, n))
    if window is None:
        return np.ones((m, n), bool)
    if window != "parallelogram":
        return abs(i - j) <= window
    rows_left, columns_left = m - 1 - i, n - 1 - j
    return (
        (i <= 2 * (j + slack))
        & (rows_left <= 2 * (columns_left + slack))
        & (free_begin | (j - slack <= 2 * i))
        & (free_end | (columns_left - slack <= 2 * rows_left))
    )


def compute_table(query, reference, steps="type2", metric="euclidean", **shape):
    cost = compute_costs(query, reference, metric)
    sums = np.full(cost.shape, np.inf)
    diagonal_weight = 2 if steps == "symmetric" else 1
    for i, j in np.argwhere(compute_region(*cost.shape, **shape)).tolist():
        if i == 0 and (j == 0 or shape.get("free_begin")):
            sums[i, j] = diagonal_weight * cost[i, j]
        for up, left in PREDECESSORS[steps]:
            if i >= up and j >= left:
                weight = diagonal_weight if up == left else 1
                sums[i, j] = min(sums[i, j], sums[i - up, j - left] + weight * cost[i, j])
    return sums


def compute_distance(query, reference, **options):
    sums = compute_table(query, reference, **options)
    total = sums[-1].min() if options.get("free_end") else sums[-1, -1]
    return total / sum(sums.shape) if options.get("steps") == "symmetric" else total


def compute_word_costs(query, reference, warp_cost, metric):
    """For each k, the cost of query[: k + 1] as one word of a connected string."""
    cost = compute_costs(query, reference, metric)
    state = np.where(np.arange(len(reference)) < 2, cost[0], np.inf)
    exit_costs = [state[-2:].min()]
    for row in cost[1:]:
        padded = np.r_[np.inf, np.inf, state]
        state = row + np.minimum(padded[1:-1], np.minimum(state, padded[:-2]) + warp_cost)
        exit_costs.append(state[-2:].min())
    return np.array(exit_costs)


def compute_connected_total(query, references, gap_costs, word_cost, warp_cost, metric):
    """Tries every reference at every start, where the kernel makes one pass."""
    best = np.r_[0, np.full(len(query), np.inf)]
    for start in range(len(query)):
        best[start + 1] = min(best[start + 1], best[start] + gap_costs[start])
        for reference in references:
            words = compute_word_costs(query[start:], reference, warp_cost, metric)
            best[start + 1 :] = np.minimum(best[start + 1 :], best[start] + word_cost + words)
    return best[-1]


def make_random_options(rng):
    """Any valid combination."""
    steps = str(rng.choice(list(PREDECESSORS)))
    window = [None, "parallelogram", int(rng.integers(0, 12))][rng.integers(3)]
    return {
        "steps": steps,
        "metric": str(rng.choice(["euclidean", "sqeuclidean", "cosine", "manhattan"])),
        "window": window,
        "slack": int(rng.choice([0, 0, 1, 4])) if window == "parallelogram" else 0,
        "free_begin": steps != "symmetric" and bool(rng.integers(2)),
        "free_end": steps != "symmetric" and bool(rng.integers(2)),
    }


def make_random_sequence(rng, dimensions, max_length=22):
    dtype = [np.float32, np.float64][rng.integers(2)]
    return rng.normal(size=(rng.integers(1, max_length + 1), dimensions)).astype(dtype)
