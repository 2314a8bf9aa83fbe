"""Places for a graph's labels, and curves for its edges, in pixels. One graph always gets the same picture."""

import numpy as np

BOX_HEIGHT = 20.0
CLEARANCE = 16.0
#: How far an edge's control point lies to its left, as a share of its length. The earlier are preferred.
BENDS = np.array([0.06, -0.06, 0.14, -0.14, 0.24, -0.24])
_ASPECT = 1.4
_COLUMN_GAP = 330


def placed(sources: np.ndarray, targets: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """The centres of labels that do not overlap, with linked ones close together."""
    if not len(widths):
        return np.zeros((0, 2))
    places = _least_stress(sources, targets, len(widths))
    places = places @ np.linalg.svd(places, full_matrices=False)[2].T
    room = np.sqrt(3 * np.sum(widths + CLEARANCE) * (BOX_HEIGHT + CLEARANCE))
    spans = np.ptp(places, axis=0)
    # Halfway to the ranks, which opens up the crowded middle.
    ranks = places.argsort(axis=0).argsort(axis=0) / len(places)
    places = (places + ranks * spans) / 2 / spans.clip(spans.max() / 3)
    places *= room * np.array([_ASPECT**0.5, _ASPECT**-0.5])
    places = _separated(places, widths)
    corner = np.array([np.min(places[:, 0] - widths / 2), places[:, 1].min() - BOX_HEIGHT / 2])
    return places - corner + CLEARANCE


def in_columns(sources: np.ndarray, targets: np.ndarray, widths: np.ndarray, middle: np.ndarray) -> np.ndarray:
    """The `middle` labels between their sources and their targets, each of those level with its own."""
    column = np.where(middle, 1, 2)
    column[sources[middle[targets]]] = 0
    outer, inner = np.where(middle[sources], targets, sources), np.where(middle[sources], sources, targets)
    level = np.arange(len(widths), dtype=float)
    sums, counts = (np.bincount(outer, by, len(widths))[~middle] for by in (inner, None))
    level[~middle] = sums / counts
    height, y = max(200, (BOX_HEIGHT + 5) * np.bincount(column).max()), np.zeros(len(widths))
    for members in (np.flatnonzero(column == side) for side in range(3)):
        y[members[np.argsort(level[members], kind="stable")]] = height * (np.arange(len(members)) + 0.5) / len(members)
    x = (column - 1) * (_COLUMN_GAP + widths / 2)
    return np.column_stack([x - np.min(x - widths / 2), y]) + CLEARANCE


def bends(sources: np.ndarray, targets: np.ndarray, places: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """For each edge, the bend that runs behind fewest labels. The edges of a mutual pair keep to their own sides."""
    centres, along = places @ [1, 1j], np.linspace(0, 1, 24)
    pairs = set(zip(sources, targets, strict=True))
    chosen = []
    for source, target in zip(sources, targets, strict=True):
        options = BENDS[BENDS > 0] if (target, source) in pairs else BENDS
        curves = centres[source] + (centres[target] - centres[source]) * (
            along - 2j * options[:, None] * along * (1 - along)
        )
        apart = curves[..., None] - centres
        crossed = ((np.abs(apart.real) < widths / 2 + 3) & (np.abs(apart.imag) < BOX_HEIGHT / 2 + 3)).any(axis=1)
        chosen.append(options[crossed.sum(axis=1).argmin()])
    return np.array(chosen)


def _least_stress(sources: np.ndarray, targets: np.ndarray, n_nodes: int) -> np.ndarray:
    """Kamada and Kawai's layout, where edges between busy genes are long so that each has room for its own targets."""
    import networkx as nx  # only graphs pay for the import

    degree = np.bincount(np.r_[sources, targets], minlength=n_nodes)
    lengths = 1 + 0.25 * (np.sqrt(degree[sources]) + np.sqrt(degree[targets]))
    graph = nx.empty_graph(n_nodes)
    graph.add_weighted_edges_from(zip(sources.tolist(), targets.tolist(), lengths, strict=True))
    distances = nx.floyd_warshall_numpy(graph)
    reach = np.where(np.isfinite(distances), distances, 0).max(axis=1)
    distances = np.where(np.isfinite(distances), distances, 1.5 + 0.5 * (reach[:, None] + reach))  # parts side by side
    start = nx.spring_layout(graph, weight=None, scale=distances.max() / 2, seed=0)
    places = nx.kamada_kawai_layout(graph, {node: dict(enumerate(row)) for node, row in enumerate(distances)}, start)
    return np.array([places[node] for node in range(n_nodes)])


def _separated(places: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """Move overlapping labels the shorter way out of each other, and widen the picture while some still overlap."""
    first, second = np.triu_indices(len(widths), 1)
    needed = np.column_stack([(widths[first] + widths[second]) / 2, np.full(len(first), BOX_HEIGHT)]) + CLEARANCE
    for step in range(300):
        apart = places[first] - places[second]
        overlap = needed - np.abs(apart)
        pairs = np.flatnonzero((overlap[:, 0] > 2) & (overlap[:, 1] > 2))
        if not len(pairs):
            break
        axis = (overlap[pairs] / np.sqrt(needed[pairs])).argmin(axis=1)
        shift = np.copysign(overlap[pairs, axis] / 2, apart[pairs, axis])
        np.add.at(places, (first[pairs], axis), shift)
        np.add.at(places, (second[pairs], axis), -shift)
        if step > 60:
            places *= 1.005
    return places
