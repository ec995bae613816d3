"""The human-readable outputs of a training run: model card, loss curves and contact sheet."""

import math
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import plotly.express as px
from PIL import Image, ImageOps

from models.nn.checkpoints import PretrainedNetwork

LOSS_LOG_FILENAME = "losses.csv"
LOSS_PLOT_FILENAME = "losses.html"
CONTACT_SHEET_FILENAME = "samples.png"


def format_scores(scores: dict[str, float]) -> str:
    return ", ".join(f"{name} {score:.3f}" for name, score in scores.items())


def render_model_card(
    network: PretrainedNetwork, data_note: str, command: str, compute_note: str, scores: dict[str, float]
) -> str:
    """Return the Markdown of a Hugging Face model card."""
    parameter_count = sum(parameter.numel() for parameter in network.parameters())
    return (
        "---\nlibrary_name: heritage-pattern-studio\n---\n"
        f"# Heritage Pattern Studio: {network.name}\n\n"
        f"{parameter_count:,} parameters in float16. For research use, unless the terms of its data allow more.\n\n"
        f"- **Data:** {data_note}\n"
        f"- **Command:** `{command}`\n"
        f"- **Compute:** {compute_note}\n"
        f"- **Measured on val:** {format_scores(scores)}\n"
    )


def plot_losses(csv_path: Path, html_path: Path) -> None:
    px.line(pd.read_csv(csv_path), x="step", y="value", color="loss", log_y=True).write_html(html_path)


def create_contact_sheet(images: Sequence[Image.Image], column_count: int, cell_size_px: int = 256) -> Image.Image:
    """Arrange `images` row by row in a grid of square cells, each padded with white."""
    row_count = math.ceil(len(images) / column_count)
    sheet = Image.new("RGB", (column_count * cell_size_px, row_count * cell_size_px), "white")
    for index, image in enumerate(images):
        row, column = divmod(index, column_count)
        cell = ImageOps.pad(image.convert("RGB"), (cell_size_px, cell_size_px), color="white")
        sheet.paste(cell, (column * cell_size_px, row * cell_size_px))
    return sheet
