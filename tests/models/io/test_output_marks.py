import io
from xml.etree import ElementTree

import ezdxf
import numpy as np
import pypdfium2
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from reportlab.pdfgen.canvas import Canvas

from models.io.output_marks import add_mark, find_mark_command, verify_mark
from models.results import encode_png

PIXELS = np.arange(48, dtype=np.uint8).reshape(4, 4, 3)


def encode_sample(format_name):
    if format_name == "png":
        return encode_png(Image.fromarray(PIXELS))
    if format_name == "svg":
        return b'<svg xmlns="http://www.w3.org/2000/svg"><path d="M0 0H9V9Z"/></svg>\n'
    if format_name == "pdf":
        canvas = Canvas(io.BytesIO(), pagesize=(30, 20), invariant=True)
        canvas.rect(0, 0, 10, 10, fill=1)
        return canvas.getpdfdata()
    if format_name == "dxf":
        document = ezdxf.new("R2000")
        document.modelspace().add_lwpolyline([(0, 0), (9, 9)])
        document.write(stream := io.StringIO())
        return stream.getvalue().encode()
    tifffile.imwrite(file := io.BytesIO(), PIXELS, photometric="rgb")
    return file.getvalue()


MARKED = {name: add_mark(encode_sample(name), "cut") for name in ("png", "svg", "pdf", "dxf", "tiff")}


@pytest.mark.parametrize("format_name", MARKED)
def test_mark_verifies_and_names_the_command(format_name):
    assert verify_mark(MARKED[format_name])
    assert find_mark_command(MARKED[format_name]) == "cut"
    assert not verify_mark(encode_sample(format_name))


@settings(derandomize=True, deadline=None)
@given(st.sampled_from(list(MARKED)), st.floats(0, 1), st.integers(0, 3), st.binary(max_size=3))
def test_any_edit_fails_verification(format_name, relative_offset, deleted_count, inserted):
    content = MARKED[format_name]
    offset = round(relative_offset * len(content))
    edited = content[:offset] + inserted + content[offset + deleted_count :]
    assert verify_mark(edited) == (edited == content)


@pytest.mark.parametrize("format_name", ["png", "tiff"])
def test_marked_image_has_the_same_pixels(format_name):
    Image.open(io.BytesIO(MARKED[format_name])).verify()
    assert np.array_equal(Image.open(io.BytesIO(MARKED[format_name])), PIXELS)


def test_marked_svg_is_well_formed():
    assert [element.get("d") for element in ElementTree.fromstring(MARKED["svg"])] == ["M0 0H9V9Z"]


def test_marked_pdf_keeps_its_cross_reference_offset():
    content = MARKED["pdf"]
    *_, keyword, offset, end_marker = content.split()
    assert (keyword, end_marker) == (b"startxref", b"%%EOF")
    assert content[int(offset) :].startswith(b"xref")
    with pypdfium2.PdfDocument(content) as document:
        assert document.get_page_size(0) == (30, 20)


def test_marked_dxf_passes_an_audit(tmp_path):
    assert MARKED["dxf"].startswith(b"999\n")
    (tmp_path / "cut.dxf").write_bytes(MARKED["dxf"])
    document = ezdxf.readfile(tmp_path / "cut.dxf")
    assert not document.audit().has_errors
    assert len(document.modelspace()) == 1
