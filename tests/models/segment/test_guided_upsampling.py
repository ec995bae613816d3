import numpy as np
from PIL import Image, ImageDraw, ImageOps

from models.imaging.filters import apply_gaussian_blur
from models.imaging.resampling import resize_array
from models.segment.guided_upsampling import upsample_probabilities
from models.segment.metrics import compute_boundary_f1


def test_upsample_probabilities_follows_image_edges_without_seams():
    mask = Image.new("L", (2400, 1800))
    ImageDraw.Draw(mask).regular_polygon((1200, 900, 800), n_sides=5, rotation=10, fill=1)
    target = np.asarray(mask)
    image = ImageOps.colorize(mask.point([0] + [255] * 255), "navy", "ivory")
    misaligned = apply_gaussian_blur(np.roll(resize_array(target, (480, 360)), 1, axis=1), 1)

    interpolated = (resize_array(misaligned, mask.size) > 0.5).astype(np.uint8)
    guided, _ = upsample_probabilities(np.dstack([1 - misaligned, misaligned]), image)

    assert compute_boundary_f1(target, interpolated) < 0.5
    assert compute_boundary_f1(target, guided) > 0.95
