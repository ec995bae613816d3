import numpy as np

from models.imaging.region_graph import UNREACHABLE, build_adjacency_graph, compute_two_coloring


def test_build_adjacency_graph_counts_border_pixels():
    labels = np.array([[0, 1, 1], [0, 2, 2]])
    assert build_adjacency_graph(labels, 3).toarray().tolist() == [[0, 1, 1], [1, 0, 2], [1, 2, 0]]


def test_compute_two_coloring_alternates_from_root():
    graph = build_adjacency_graph(np.array([[0, 1, 2, 3]]), 5)
    assert compute_two_coloring(graph, root_label=1).tolist() == [1, 0, 1, 0, UNREACHABLE]
