"""Screen previews: the before and after pair, the generator's raw output, and the selected subject."""

from PIL import Image, ImageOps

from models.cut.feature_maps import FeatureMaps
from models.cut.geometry.rasterization import Color, compute_paste_region, denormalize_box, render_centered
from models.cut.result import PaperCut
from models.cut.selection.subject_mask import Selection
from models.imaging.morphology import compute_bounding_box
from models.imaging.resampling import resize_array
from models.pictures import Picture, scale_size_to_fit

COMPARISON_SIZE_PX = (1200, 960)
COMPARISON_MARGIN_FRACTION = 0.05
SELECTION_SIZE_PX = 800
UNSELECTED_OVERLAY_COLOR = (176, 180, 188)
UNSELECTED_OVERLAY_OPACITY = 0.78


def render_before_after(picture: Picture, cut: PaperCut) -> tuple[Image.Image, Image.Image]:
    """Render the input and its cut at one size, with the subject at the same position in both."""
    after, cut_box = render_centered(cut.rings, cut.size_mm, cut.color, COMPARISON_SIZE_PX, COMPARISON_MARGIN_FRACTION)
    if cut.source_box is None:
        return ImageOps.pad(picture.rgb, COMPARISON_SIZE_PX, color="white"), after
    cut_left, cut_top, cut_right, cut_bottom = cut_box
    left, top, right, bottom = denormalize_box(cut.source_box, picture.rgb.size)
    scale_x = (right - left) / (cut_right - cut_left)
    scale_y = (bottom - top) / (cut_bottom - cut_top)
    preview_to_input = (scale_x, 0, left - cut_left * scale_x, 0, scale_y, top - cut_top * scale_y)
    before = picture.rgb.transform(
        COMPARISON_SIZE_PX, Image.Transform.AFFINE, preview_to_input, Image.Resampling.BILINEAR, fillcolor="white"
    )
    return before, after


def render_generator_output(features: FeatureMaps, color: Color, size: tuple[int, int]) -> Image.Image:
    """Render the thresholded paper logits within the subject, at the subject's position in an image of `size`."""
    assert features.source_box
    position, box_size = compute_paste_region(features.source_box, size)
    subject_mask = features.channels.subject_mask > 0.5
    height, width = subject_mask.shape
    paper = subject_mask & (resize_array(features.channels.paper_logits, (width, height)) >= 0)
    alpha = Image.fromarray(paper).convert("L").crop(compute_bounding_box(subject_mask))
    image = Image.new("RGB", size, "white")
    image.paste(color, position, alpha.resize(box_size))
    return image


def render_selection(selection: Selection) -> Image.Image:
    """Render the input, faded outside the selected subject."""
    size = scale_size_to_fit(selection.image.size, SELECTION_SIZE_PX)
    image = selection.image.resize(size)
    mask = Image.fromarray(selection.mask).convert("L").resize(size)
    faded = Image.blend(image, Image.new("RGB", size, UNSELECTED_OVERLAY_COLOR), UNSELECTED_OVERLAY_OPACITY)
    return Image.composite(image, faded, mask)
