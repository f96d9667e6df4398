"""Streaming subsequence DTW in plain numpy: the specification of `dtw.StreamMatcher`."""

import numpy as np


def compute_costs(stream, reference, metric):
    if metric == "cosine":
        first, second = (x / np.linalg.norm(x, axis=1, keepdims=True) for x in (stream, reference))
        return 1 - first @ second.T
    differences = np.abs(stream[:, None] - reference)
    squares = (differences**2).sum(2)
    return {"manhattan": differences.sum(2), "sqeuclidean": squares, "euclidean": squares**0.5}[
        metric
    ]


def match_reference(costs, weights, warp_cost, limit, beam):
    """Return frames x (distance, squared cost, duration, frame cost)."""
    weights = weights / weights.sum()
    progress, dead = weights.cumsum(), (np.inf, np.inf, 0)
    cells, rows = {}, []
    for frame, row in enumerate(costs):
        frame_cost = np.inf
        for column, (cost, weight) in enumerate(zip(row, weights, strict=True)):
            options = [(0, 0, 1)] if column == 0 else []
            for step in range(3 if column else 0):
                total, squared, duration = cells.get((frame - step, column - 1), dead)
                options.append((total + weight * warp_cost * (step != 1), squared, duration + step))
            total, squared, duration = min(options)
            if total < np.inf:
                frame_cost = min(frame_cost, cost)
            total += weight * cost
            if total < min(limit, limit * progress[column] + beam):
                cells[frame, column] = total, squared + weight * cost**2, duration
        rows.append([*cells.get((frame, len(weights) - 1), dead), frame_cost])
    return rows


def match_stream(stream, references, weights, warp_cost, limit, beam, metric):
    """Return frames x the four fields of `dtw.Matches` x references."""
    tables = [
        match_reference(compute_costs(stream, reference, metric), values, warp_cost, limit, beam)
        for reference, values in zip(references, weights, strict=True)
    ]
    return np.stack(tables, 2)


def make_random_case(rng, metric):
    """Return a stream that holds two of the references, the references, and the options."""
    references = [
        rng.normal(size=(length, 5)) for length in rng.integers(1, 13, rng.integers(2, 21))
    ]
    stream = np.concatenate([references[0], rng.normal(size=(22, 5)), references[1].repeat(2, 0)])
    stream += rng.normal(0, 0.2, stream.shape)
    usual_cost = compute_costs(stream, references[0], metric).mean()
    options = {
        "weights": [rng.uniform(0.2, 1, len(reference)) for reference in references],
        "warp_cost": 0.1 * usual_cost,
        "limit": rng.choice([np.inf, 0.5 * usual_cost]),
        "beam": rng.choice([np.inf, 0.1 * usual_cost]),
        "metric": metric,
    }
    return stream, references, options
