"""A study's editable settings: texts, criteria, completion code and exclusion rules."""

import secrets
import tomllib
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from models.errors import UserError
from models.io.text_files import read_text

DEFAULTS_PATH = Path(__file__).with_name("defaults.toml")


class StrictModel(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, str_strip_whitespace=True, coerce_numbers_to_str=True)


class LocalizedText(StrictModel):
    en: str = ""
    zh: str = ""

    @model_validator(mode="before")
    @classmethod
    def _fill_missing_language(cls, value: Any) -> Any:
        """Accept a plain string, and copy the text of one language to the other if that is empty."""
        texts = {"en": value} if isinstance(value, str) else value
        if not isinstance(texts, dict):
            return texts
        fallback = texts.get("en") or texts.get("zh") or ""
        return texts | {language: texts.get(language) or fallback for language in ("en", "zh")}


class Criterion(StrictModel):
    name: LocalizedText
    explanation: LocalizedText = LocalizedText()


class StudySettings(StrictModel):
    """The field names are the keys of `study.toml` and of stored JSON."""

    title: LocalizedText
    consent: LocalizedText
    criteria: list[Criterion] = Field(min_length=1)
    completion_code: str
    attention_check: bool
    min_seconds_per_picture: float = Field(ge=0, allow_inf_nan=False)

    @model_validator(mode="after")
    def _validate_criterion_names(self) -> Self:
        names = {name.casefold() for name in self.criterion_names}
        if len(names) < len(self.criteria) or any(not name or name.startswith("(") for name in names):
            raise ValueError("criterion names must be unique and non-empty, and must not start with '('")
        return self

    @property
    def criterion_names(self) -> list[str]:
        """The English names, under which answers are stored."""
        return [criterion.name.en for criterion in self.criteria]


def get_task_settings_files(task: str) -> dict[str, bytes]:
    """Return the `study.toml` with the criteria of `task`, keyed by file name. Empty if the defaults apply."""
    path = DEFAULTS_PATH.with_name("tasks") / f"{task}.toml"
    return {"study.toml": path.read_bytes()} if path.exists() else {}


def read_settings(
    path: Path | None = None, base_settings: StudySettings | None = None, encoding: str | None = None
) -> StudySettings:
    """Return `base_settings`, or else the defaults, overridden by the TOML file at `path`.

    An empty `completion_code` keeps the base's code, or else is generated.
    """
    values = base_settings.model_dump() if base_settings else tomllib.loads(DEFAULTS_PATH.read_text(encoding="utf-8"))
    fallback_code = values["completion_code"] or secrets.token_hex(4).upper()
    file_name = path.name if path else DEFAULTS_PATH.name
    try:
        overrides = tomllib.loads(read_text(path, encoding)) if path else {}
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"{file_name}: not valid TOML: {error}") from error
    for key, override in overrides.items():
        # Keep the study's own translation. A default one, or a copy of the other language, would become stale.
        should_merge = base_settings and isinstance(override, dict) and _has_translation(values.get(key))
        values[key] = values[key] | override if should_merge else override
    try:
        return StudySettings.model_validate(values | {"completion_code": values["completion_code"] or fallback_code})
    except ValidationError as error:
        details = error.errors()[0]
        key_path = ".".join(str(part + 1 if isinstance(part, int) else part) for part in details["loc"]) or "criteria"
        raise UserError(f"{file_name}: {key_path}: {details['msg']}") from error


def _has_translation(value: object) -> bool:
    return isinstance(value, dict) and value["en"] != value["zh"]
