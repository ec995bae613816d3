import numpy as np
import pytest
import svgelements

from models.errors import UserError
from models.segment.label_schemes import STRUCTURE
from models.segment.motif_extraction import extract_motifs
from models.segment.result import Segmentation


def test_extract_motifs_isolates_animal_on_transparency(cloth_picture, cloth_segmentation):
    [horse] = [motif for motif in extract_motifs(cloth_picture, cloth_segmentation) if motif.name.startswith("animal")]
    pixels = np.asarray(horse.image)
    assert horse.image.width == pytest.approx(480, abs=20)
    assert 0.25 < (pixels[..., 3] > 127).mean() < 0.5
    assert (pixels[pixels[..., 3] == 0] == (255, 255, 255, 0)).all()


def test_extract_motifs_rejects_structure_scheme(cloth_picture):
    zeros = np.zeros((8, 8), np.uint8)
    with pytest.raises(UserError, match="needs the scheme motif, but the scheme is structure"):
        extract_motifs(cloth_picture, Segmentation(STRUCTURE, classes=zeros, confidence=zeros))


def test_to_svg_traces_paths_in_motif_colors(cloth_picture, cloth_segmentation, tmp_path):
    motif = extract_motifs(cloth_picture, cloth_segmentation)[0]
    (tmp_path / "motif.svg").write_bytes(motif.to_svg())
    elements = svgelements.SVG.parse(tmp_path / "motif.svg").elements()
    silhouette, *layers = [element for element in elements if isinstance(element, svgelements.Path)]
    assert silhouette.bbox()[2:] == pytest.approx(motif.image.size, abs=5)
    assert silhouette.fill.red > 180
    assert any(layer.fill.blue > layer.fill.red + 30 for layer in layers)
