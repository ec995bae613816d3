import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw

from benchmarks.metrics.style_similarity import compute_reference_retrieval, compute_structure_maps
from models.imaging.morphology import dilate_mask
from models.pictures import Picture, read_picture
from models.segment.metrics import compute_boundary_f1
from models.stylize.options import PRESET_NAMES, StylizeOptions
from models.stylize.preset_io import load_preset


def compute_mean_red_minus_blue(pixels):
    return (pixels[..., 0] - pixels[..., 2]).mean()


def test_presets_transfer_texture_and_preserve_contours(stylizer, fish):
    swatches = [Image.fromarray(load_preset(name).pixels) for name in PRESET_NAMES]
    retrieval_scores = []
    boundary_scores = []
    for name, swatch in zip(PRESET_NAMES, swatches, strict=True):
        result = stylizer(fish, StylizeOptions(preset=name)).image
        distractors = [other for other in swatches if other is not swatch]
        retrieval_scores.append(compute_reference_retrieval(result, swatch, distractors)["own_by_gram"])
        boundary_scores.append(compute_boundary_f1(*compute_structure_maps(fish, result)))
    assert np.mean(retrieval_scores) > 0.8
    assert np.median(boundary_scores) > 0.85


def test_reference_sets_background_tone_and_colors(stylize_to_array, fish, examples_directory):
    ink = np.asarray(fish.rgb)[..., 1] < 128
    result = stylize_to_array(fish, read_picture(examples_directory / "weave.jpg"))
    assert np.median(result[~ink], axis=0) == pytest.approx((115, 22, 30), abs=20)
    assert np.median(result[ink], axis=0) == pytest.approx((225, 195, 140), abs=30)


def test_kept_tones_preserve_light_background(stylize_to_array, fish):
    background = np.asarray(fish.rgb)[..., 1] >= 128
    assert stylize_to_array(fish, tones="kept")[background].mean() > 180


def test_zero_strength_returns_input(stylize_to_array, fish):
    assert np.array_equal(stylize_to_array(fish, strength=0), fish.rgb)


def test_strength_increases_texture_amplitude(stylize_to_array, fish):
    results = [stylize_to_array(fish, preset="ikat", strength=strength) for strength in (0.4, 1, 1.5)]
    amplitudes = [result[-25:, :60].std((0, 1)).sum() for result in results]
    assert amplitudes == sorted(amplitudes)
    assert amplitudes[2] > 2 * amplitudes[0]


def test_seed_determines_texture(stylize_to_array, fish):
    first, same_seed, other_seed = (stylize_to_array(fish, seed=seed) for seed in (1, 1, 2))
    # The math libraries may round differently between runs.
    assert np.abs(first - same_seed).mean() < 0.2
    assert 2 < np.abs(first - other_seed).mean() < 25


def test_class_preset_applies_only_to_its_class(stylize_to_array, fish):
    result = stylize_to_array(fish, animal="ikat")
    leaf_window = np.s_[60:160, 30:120]
    is_leaf = np.asarray(fish.rgb)[leaf_window][..., 1] < 100
    assert compute_mean_red_minus_blue(result[270:310, 150:220]) > 50
    assert compute_mean_red_minus_blue(result[leaf_window][is_leaf]) < 10


def test_class_reference_applies_to_its_class(stylizer, fish, examples_directory):
    class_styles = {"background": read_picture(examples_directory / "weave.jpg")}
    corner = np.asarray(stylizer(fish, class_styles=class_styles).image)[-20:, :20]
    assert corner[..., 0].mean() > 2 * corner[..., 2].mean()


def test_upsampling_keeps_sharp_edges(stylize_to_array):
    pixels = np.full((1500, 3000, 3), 255, np.uint8)
    pixels[400:1100, 700:2001] = 0
    result = stylize_to_array(Picture("bar", Image.fromarray(pixels)), preset="blue-and-white")
    profile = result[500:1000].mean((0, 2))
    edge_contrast = profile[2030] - profile[1970]
    assert edge_contrast > 100
    assert profile[2001] - profile[2000] > 0.4 * edge_contrast


def test_light_motif_on_transparency_stays_visible(stylize_to_array):
    motif = Image.new("RGBA", (200, 200))
    motif.paste((255, 255, 255, 255), (60, 60, 140, 140))
    result = stylize_to_array(Picture("motif", motif))
    assert result[80:120, 80:120].mean() > result[:40].mean() + 100


@settings(max_examples=12)
@given(st.tuples(st.integers(1, 90), st.integers(1, 90)), st.integers(0, 255), st.sampled_from(["plain", "seamless"]))
def test_result_has_input_size_at_any_size_and_contrast(stylizer, size, max_level, edges):
    width, height = size
    pixels = np.random.default_rng(0).integers(max_level + 1, size=(height, width, 3), dtype=np.uint8)
    picture = Picture("noise", Image.fromarray(pixels))
    assert stylizer(picture, StylizeOptions(edges=edges), picture).image.size == size


def test_uniform_background_gets_no_texture(stylize_to_array, fish):
    reference = Image.new("RGB", (300, 300), "white")
    for radius in range(20, 90, 16):
        ImageDraw.Draw(reference).circle((150, 150), radius, outline="navy", width=7)
    background = ~dilate_mask(np.asarray(fish.rgb)[..., 1] < 250, 12)
    assert np.quantile(stylize_to_array(fish, Picture("rings", reference))[background], 0.01) > 250
