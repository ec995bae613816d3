"""The face's contribution to the feature maps: fixed paper and holes, and logits that keep its dark features."""

import cv2
import numpy as np

from models.cut.faces.eyes import Eye, boost_paired_eye, draw_eye, find_eyes
from models.cut.faces.muzzle import draw_muzzle
from models.cut.faces.portrait import draw_portrait, find_human_faces
from models.cut.geometry.shapes import create_circle, fill_polygons, sample_at_points
from models.cut.network.input_features import GeneratorInput
from models.cut.units import FINE_PIXELS_PER_UNIT
from models.imaging.filters import apply_masked_blur
from models.imaging.morphology import label_components
from models.imaging.orientation import compute_orientation_field, smooth_along_orientation
from models.imaging.resampling import resize_array

MIN_LID_WIDTH_UNITS = 1.5
PAPER_QUANTILES = (0.28, 0.32)
"""The darkest fraction of a small face and of a large face that can stay paper."""
FEATURE_QUANTILE = 0.09
"""A paper component stays only if it has a pixel within this darkest fraction of the face."""
LARGE_FACE_FRACTION_RANGE = (0.18, 0.33)
"""Between these fractions of the subject's area, a face's rendering changes from dark patches to lines."""


def build_face_constraints(
    gray: np.ndarray, intensity: np.ndarray, subject_mask: np.ndarray, parts: dict[str, np.ndarray], has_whiskers: bool
) -> np.ndarray:
    """Return a map of `gray`'s shape with 1 for fixed paper, -1 for a fixed hole, and 0 where unconstrained.

    A person's head is drawn from the photo's lines, and an animal's eyes and muzzle from templates.

    Args:
        gray: The grayscale image in [0, 1], at the fine resolution.
        intensity: The same for `draw_portrait`, mixed by its `INTENSITY_WEIGHTS`.
        subject_mask: The silhouette in [0, 1], at the fine resolution.
        parts: Probability maps by part name, at 1 px per design unit.
        has_whiskers: Whether the subject is a cat or a rabbit, which gets the muzzle template.
    """
    constraints = np.zeros_like(gray)
    eyes = _find_eyes_in_head(gray, parts, has_whiskers)
    for face_mask in find_human_faces(parts):
        draw_portrait(constraints, intensity, subject_mask, face_mask, parts)
    eyes = [eye for eye in eyes if not _is_constrained(constraints, eye.center)]
    if has_whiskers and len(eyes) == 2:
        draw_muzzle(constraints, gray, parts["face"] + parts["eye"], eyes)
    fill_polygons(constraints, [create_circle(eye.center, 1.8 * eye.radius + MIN_LID_WIDTH_UNITS) for eye in eyes], -1)
    for eye in eyes:
        draw_eye(constraints, eye, lid_width=max(MIN_LID_WIDTH_UNITS, 0.4 * eye.radius))
    return constraints


def compute_open_face_logits(
    generator_input: GeneratorInput, paper_logits: np.ndarray, face_mask: np.ndarray, face_fraction: float
) -> np.ndarray:
    """Return paper logits that cut a face away except for its darkest features, to set the head off from the body.

    They follow the photo's difference of Gaussians, because a cut that the generator invents would look like a feature.

    Args:
        generator_input: The crop around the face.
        paper_logits: The generator's output on that crop.
        face_mask: Boolean, of the same shape.
        face_fraction: The face's area, relative to the subject's. A large face is drawn in lines, because its
            shadows would become large blobs.
    """
    gray = cv2.medianBlur(generator_input.gray, 3)
    matte = generator_input.matte
    line_weight = float(np.interp(face_fraction, LARGE_FACE_FRACTION_RANGE, (0, 1)))
    detail = apply_masked_blur(gray, matte, 1.4) - apply_masked_blur(gray, matte, 7 - 2.8 * line_weight)
    detail = smooth_along_orientation(detail, compute_orientation_field(detail, 4), step=1.8, iterations=4)
    if not face_mask.any():
        face_mask = np.ones_like(face_mask)
    face_tones = generator_input.tone[face_mask]
    tone = (generator_input.tone - face_tones.mean()) / (face_tones.std() + 0.15)
    lightness = (
        detail / (detail[face_mask].std() + 1e-3) + (0.3 - 0.2 * line_weight) * tone - 0.2 * np.tanh(paper_logits / 3)
    )
    paper_quantile = np.interp(line_weight, (0, 1), PAPER_QUANTILES)
    feature_threshold, paper_threshold = np.quantile(lightness[face_mask], (FEATURE_QUANTILE, paper_quantile))
    # Hysteresis: a component without a very dark pixel is only fur texture.
    is_dark = lightness < paper_threshold
    labels, _ = label_components(is_dark, connectivity=8)
    is_texture = is_dark & ~np.isin(labels, labels[lightness < feature_threshold])
    return 4 * np.where(is_texture, -0.5, paper_threshold - lightness)


def _is_constrained(constraints: np.ndarray, point: complex) -> bool:
    return bool(sample_at_points(constraints, np.array([point]), FINE_PIXELS_PER_UNIT).any())


def _find_eyes_in_head(gray: np.ndarray, parts: dict[str, np.ndarray], has_whiskers: bool) -> list[Eye]:
    face_size = float(np.sqrt(parts["face"].sum()))
    probabilities = parts["eye"]
    if has_whiskers:
        # On other animals, whose heads are longer, a second blob is more often an ear.
        probabilities = boost_paired_eye(probabilities, face_size)
    eyes = find_eyes(probabilities, resize_array(gray, probabilities.shape[::-1]), face_size)
    head = parts["face"] + parts["skin"]
    return [eye for eye in eyes if sample_at_points(head, create_circle(eye.center, 2 * eye.radius + 4)).mean() > 0.1]
