import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from shapely import affinity

from models.cut.geometry.shapes import convert_to_xy
from models.cut.ornament.bands import BANDS
from models.cut.ornament.motifs import MEDALLIONS
from models.cut.style.extraction import HOLE_SHAPES
from models.cut.style.presets import PRESETS


@pytest.mark.parametrize("name", MEDALLIONS)
@given(radius=st.floats(10, 34))
def test_medallion_holes_are_disjoint_and_within_radius(name, radius):
    holes = [shapely.Polygon(convert_to_xy(hole)).buffer(0) for hole in MEDALLIONS[name](radius, 1.9)]
    union = shapely.union_all(holes)
    assert union.area == pytest.approx(sum(hole.area for hole in holes), rel=0.01)
    assert affinity.scale(shapely.Point(0, 0).buffer(radius), 1.08, 1.08).contains(union)


def test_presets_and_hole_shapes_name_only_existing_motifs():
    medallion_names = {name for entry in (*PRESETS.values(), *HOLE_SHAPES.values()) for name in entry.medallions}
    band_names = {name for style in PRESETS.values() for name in style.bands}
    band_names |= {hole_shape.band for hole_shape in HOLE_SHAPES.values()}
    assert medallion_names <= MEDALLIONS.keys()
    assert band_names <= {*BANDS, "lattice"}
