"""The page's Gradio theme, style sheet, header and static assets."""

import base64
from pathlib import Path

import gradio as gr

from models.stylize.options import PRESET_DIRECTORY, PRESET_NAMES

ASSETS_DIRECTORY = Path(__file__).parents[1] / "assets"
TAGLINE = "Cut a photo from paper, lift motifs out of a pattern, mend a torn cloth, or dye it anew."
THEME = gr.themes.Base(
    primary_hue="red", neutral_hue="stone", font=["system-ui", "sans-serif"], font_mono=["ui-monospace", "monospace"]
)


def read_asset(file_name: str) -> str:
    return (ASSETS_DIRECTORY / file_name).read_text(encoding="utf-8")


def render_header(title: str) -> str:
    language_button = '<button id="language" translate="no"></button>'
    return f"<header>{read_asset('emblem.svg')}<div><h1>{title}</h1><p>{TAGLINE}</p></div>{language_button}</header>"


def build_style_sheet() -> str:
    """Return studio.css, followed by a rule that embeds the thumbnail of each stylize preset."""
    rules = [read_asset("studio.css")]
    for name in PRESET_NAMES:
        jpeg_base64 = base64.b64encode((PRESET_DIRECTORY / f"{name}.jpg").read_bytes()).decode()
        rules.append(f'.swatches [value="{name}"] {{ --swatch: url("data:image/jpeg;base64,{jpeg_base64}"); }}')
    return "\n".join(rules)
