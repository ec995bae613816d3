"""Validation and parsing of options."""

from dataclasses import replace

import pytest

from models.baselines.options import DiffusionOptions
from models.cut.options import CutOptions
from models.errors import UserError


@pytest.mark.parametrize(
    ("options_class", "values", "expected_message"),
    [
        (CutOptions, {"frame": "oval"}, "Frame must be one of none, round, square, not 'oval'"),
        (CutOptions, {"ornament": 1.5}, "Ornament must be from 0 to 1, not 1.5"),
        (CutOptions, {"ornament": float("nan")}, "Ornament must be from 0 to 1, not nan"),
        (CutOptions, {"width_mm": None}, "Width (mm) must be from 20 to 2000, not empty"),
        (DiffusionOptions, {"seed": 2**31}, "Seed must be from 0 to 2147483647, not 2147483648"),
        (DiffusionOptions, {"seed": 1.5}, "Seed must be an integer, not 1.5"),
    ],
)
def test_options_error_names_option_and_value(options_class, values, expected_message):
    with pytest.raises(UserError) as error:
        options_class(**values)
    assert str(error.value) == expected_message


def test_options_convert_values_to_field_type():
    assert type(DiffusionOptions(seed=3.0).seed) is int
    assert type(CutOptions(width_mm=150).width_mm) is float


def test_options_are_validated_by_replace():
    with pytest.raises(UserError, match="Steps must be from 0 to 100"):
        replace(DiffusionOptions(), steps=101)


def test_parse_spec_equals_keyword_construction():
    parsed_options = CutOptions.parse_spec("frame=round, width-mm = 150,")
    expected = CutOptions(frame="round", width_mm=150)
    assert parsed_options == expected
    assert hash(parsed_options) == hash(expected)


@pytest.mark.parametrize(
    ("spec", "message"),
    [("colour=red", "there is no option 'colour'"), ("ornament=much", "ornament must be a number, not 'much'")],
)
def test_parse_spec_rejects_invalid_text(spec, message):
    with pytest.raises(UserError, match=message):
        CutOptions.parse_spec(spec)
