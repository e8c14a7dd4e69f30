"""The base class of the YAML files that users write, such as search spaces and table files."""

from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from medcycle.errors import InputError, unknown_name
from medcycle.yaml_text import read_yaml


class YamlSection(BaseModel):
    """A validated, immutable mapping from a user's YAML file. It refuses unknown keys."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: object) -> object:
        """Raises an error for an unknown key, and suggests the nearest known one."""
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(unknown_name("key", str(key), cls.model_fields))
        return given

    @classmethod
    def read(cls, path: Path) -> Self:
        """Reads and validates a file. Raises InputError with the first mistake and its place."""
        try:
            return cls.model_validate(read_yaml(path))
        except ValidationError as error:
            first = error.errors()[0]
            where = "".join(f"{part}: " for part in first["loc"])
            message = first["msg"].removeprefix("Value error, ")
            raise InputError(f"{path}: {where}{message}") from error
