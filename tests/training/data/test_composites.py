import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from training.data.appearance import Appearance
from training.data.composites import (
    ANIMAL_INDEX,
    BACKGROUND_INDEX,
    GEOMETRIC_INDEX,
    PLANT_INDEX,
    CompositeCanvas,
    MotifSprite,
    generate_composite,
)


def create_rectangle_sampler(class_index):
    silhouette = np.ones((40, 60), bool)
    return lambda _: MotifSprite(class_index, 255 * silhouette.astype(np.uint8), silhouette)


@given(st.integers(0, 999))
def test_composite_labels_match_painted_pixels(seed):
    motif_samplers = [create_rectangle_sampler(ANIMAL_INDEX), create_rectangle_sampler(PLANT_INDEX)]
    appearance = Appearance("paper", background_color=np.ones(3), ink_color=np.zeros(3))
    canvas = CompositeCanvas(96, appearance, np.random.default_rng(seed), gap_px=2)
    pixels, labels = generate_composite(motif_samplers, [], canvas)
    is_consistent = (pixels[..., 0] < 128) == (labels != BACKGROUND_INDEX)
    # A frame's beads have the background's color.
    assert is_consistent[labels != GEOMETRIC_INDEX].mean() > 0.97
