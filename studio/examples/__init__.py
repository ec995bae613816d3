"""The example images of each tab. CREDITS.md lists their authors and licenses."""

from pathlib import Path

EXAMPLES_DIRECTORY = Path(__file__).parent
_FILE_NAMES = {
    "cut": ("astronaut.jpg", "cat.jpg", "horse.png", "dahlia.jpg", "pagoda.jpg", "coffee.jpg"),
    "segment": ("wax-dye.jpg", "ware.jpg", "weave.jpg", "window.png"),
    "restore": ("rosettes.jpg", "kawung.jpg", "lattice.jpg", "frieze.jpg"),
    "stylize": ("window.png", "ware.jpg", "wax-dye.jpg", "rosettes.jpg", "kawung.jpg", "horse.png"),
    "pipeline": ("frieze.jpg", "rosettes.jpg", "kawung.jpg", "lattice.jpg"),
    "products": ("wax-dye.jpg", "ware.jpg", "rosettes.jpg", "weave.jpg"),
}
EXAMPLES = {tab_name: [EXAMPLES_DIRECTORY / name for name in names] for tab_name, names in _FILE_NAMES.items()}
"""Image paths by tab name. The first is shown when the tab is first opened."""
