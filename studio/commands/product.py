"""`heritage product`: print layouts and mockups of designs."""

from pathlib import Path
from typing import Any

import click

from models.products.options import DPI, SIZES_MM, ProductOptions
from models.results import encode_png
from studio.commands.options import add_file_options


@click.command()
@add_file_options(ProductOptions.describe_fields())
@click.option(
    "--preview", "is_preview", is_flag=True, help="Save a picture of the product, in place of the file for printing."
)
def product(input_path: Path, output: str, is_preview: bool, **option_values: Any) -> None:
    """Lay a design out for a poster, a T-shirt or a phone case, at 300 dpi."""
    from models.pictures import read_picture
    from models.products.mockups import render_mockup
    from models.products.print_layout import compute_effective_dpi, encode_print_file
    from studio.commands.batch import JobOutput, plan_png_paths, run_batch

    options = ProductOptions(**option_values)
    width_mm, height_mm = SIZES_MM[options.product]

    def render_product(path: Path) -> JobOutput:
        picture = read_picture(path)
        effective_dpi = compute_effective_dpi(picture, options)
        content = encode_png(render_mockup(picture, options)) if is_preview else encode_print_file(picture, options)
        return JobOutput(content, f"{width_mm} x {height_mm} mm at {DPI} dpi, from {effective_dpi:.0f} dpi of detail")

    run_batch(plan_png_paths(input_path, output), output, render_product)
