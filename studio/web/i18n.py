"""Chinese localization. Translation runs in the browser, so it also covers messages and tables from the server."""

import json
import tomllib
from functools import cache

from studio.web.theme import read_asset


@cache
def load_chinese_translations() -> dict[str, str]:
    """Return the Chinese text by English text. `{}` is a placeholder, whose content is translated recursively."""
    return tomllib.loads(read_asset("chinese.toml"))


def build_translator_script() -> str:
    """Return assets/translator.js, preceded by the translation table that it reads."""
    return f"const TRANSLATIONS = {json.dumps(load_chinese_translations())};\n{read_asset('translator.js')}"
