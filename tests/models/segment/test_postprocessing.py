import numpy as np

from models.segment.postprocessing import fill_motif_holes, merge_small_regions

ANIMAL = 1
PLANT = 2


def encode_one_hot(classes):
    return np.eye(4, dtype=np.float32)[classes]


def test_merge_small_regions_merges_plant_into_animal_but_not_animal_into_plant():
    classes = np.zeros((100, 200), int)
    classes[10:90, 10:90] = ANIMAL
    classes[40:60, 40:60] = PLANT
    classes[10:90, 110:190] = PLANT
    classes[40:60, 140:160] = ANIMAL
    merged = merge_small_regions(encode_one_hot(classes)).argmax(2)
    assert (merged[10:90, 10:90] == ANIMAL).all()
    assert (merged[:, 100:] == classes[:, 100:]).all()


def test_fill_motif_holes_fills_only_small_uncertain_hole_within_one_class():
    classes = np.zeros((200, 200), int)
    classes[10:190, 10:100] = ANIMAL
    classes[10:190, 100:190] = PLANT
    holes = {
        "small": np.s_[20:26, 20:26],
        "confident": np.s_[40:46, 20:26],
        "large": np.s_[80:120, 20:60],
        "between classes": np.s_[20:26, 97:103],
    }
    probabilities = encode_one_hot(classes)
    for name, hole in holes.items():
        probabilities[hole] = (1, 0, 0, 0) if name == "confident" else (0.6, 0.4, 0, 0)
    filled = fill_motif_holes(probabilities).argmax(2)
    assert [name for name, hole in holes.items() if filled[hole].all()] == ["small"]
