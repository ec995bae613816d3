"""Region adjacency graphs of label images, and their two-coloring by breadth-first depth parity."""

import numpy as np
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import shortest_path

UNREACHABLE = -1


def build_adjacency_graph(labels: np.ndarray, label_count: int) -> csr_array:
    """Return the symmetric (label_count, label_count) matrix of the border lengths between regions.

    `labels` is an integer image with values below `label_count`. A length counts pairs of 4-connected pixels.
    """
    first = np.concatenate([labels[1:].ravel(), labels[:, 1:].ravel()])
    second = np.concatenate([labels[:-1].ravel(), labels[:, :-1].ravel()])
    is_border = first != second
    coordinates = (first[is_border], second[is_border])
    lengths = coo_array((np.ones(is_border.sum()), coordinates), shape=(label_count, label_count)).tocsr()
    return lengths + lengths.T


def compute_two_coloring(graph: csr_array, root_label: int) -> np.ndarray:
    """Return each region's color: 0 at an even depth from `root_label`, 1 at an odd depth, or `UNREACHABLE`.

    Every nonzero entry of `graph` is an undirected edge. Adjacent regions of equal depth get the same color, so
    pass a spanning tree if every edge must separate two colors.
    """
    depths = shortest_path(abs(graph), directed=False, unweighted=True, indices=root_label)
    is_reachable = np.isfinite(depths)
    colors = np.full(len(depths), UNREACHABLE)
    colors[is_reachable] = depths[is_reachable] % 2
    return colors
