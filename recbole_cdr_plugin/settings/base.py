"""What every typed config is, and the one-line errors that its checks give."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from recbole_cdr_plugin.core.errors import CdrError, SettingsError, unknown

Self = TypeVar("Self", bound="Config")
KINDS = {
    "integer": "a whole number",
    "number": "a number",
    "boolean": "True or False",
    "string": "text",
    "array": "a list",
    "object": "a mapping",
}


def as_list(value: Any) -> list[Any]:
    if isinstance(value, list | tuple):
        return list(value)
    return [] if value is None else [value]


def _not_a_switch(value: Any) -> Any:
    """A flag without a value is True, which pydantic would take for 1."""
    return str(value) + "?" if isinstance(value, bool) else value


Whole = Annotated[int, BeforeValidator(_not_a_switch)]
Number = Annotated[float, BeforeValidator(_not_a_switch)]
Names = Annotated[list[str], BeforeValidator(as_list)]


def setting(default: Any, meaning: str, **limits: Any) -> Any:
    """Declare a field of a config.

    Args:
        default: Its value when none is given.
        meaning: One sentence, for `--help` and the settings page.
        **limits: Pydantic's constraints, such as `ge`, `le` and `gt`.
    """
    return Field(default, description=meaning, **limits)


class Config(BaseModel):
    """Checked settings that cannot change."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True
    )

    @classmethod
    def of(cls: type[Self], settings: Mapping[str, Any]) -> Self:
        """This config's own keys among `settings`.

        Raises:
            SettingsError: Naming the first key whose value will not do.
        """
        try:
            return cls.model_validate({key: settings[key] for key in cls.model_fields if key in settings})
        except ValidationError as error:
            raise _one_line(cls, settings, error.errors()[0]) from None

    def unused(self) -> set[str]:
        """The keys that have no effect, given the values of the others."""
        return set()


class ModelConfig(Config):
    """The settings of a model. Subclass it and declare each with a type and a default."""

    # Which `.item` and `.user` files are read into the schema: "user", "item" and "source".
    # With "content" beside "item", all domains' items are read as texts and vectors, not as attributes.
    reads: ClassVar[tuple[str, ...]] = ()

    def attribute_groups(self) -> tuple[str, ...]:
        return self.reads


def _one_line(config: type[Config], settings: Mapping[str, Any], error: Any) -> CdrError:
    cause = error.get("ctx", {}).get("error")
    if isinstance(cause, CdrError):
        return cause
    key, *inner = error["loc"] or ["A setting"]
    described = config.model_json_schema()["properties"].get(key, {})
    described = described.get("anyOf", [described])[0]
    if "enum" in described:
        return unknown(key, settings[key], described["enum"])
    if cause or inner or described.get("type") not in KINDS:
        place = "".join(f" ({part})" for part in inner if isinstance(part, str))
        return SettingsError(f"{key} cannot be {settings.get(key)!r}: {error['msg']}{place}.")
    return SettingsError(
        f"{key} must be {KINDS[described['type']]}{_span(described)}, not {settings[key]!r}."
    )


def _span(described: Mapping[str, Any]) -> str:
    """Pydantic keeps its own names for the limits of a field that has a validator."""
    limits = {"minimum": "ge", "maximum": "le", "exclusiveMinimum": "gt"}
    low, high, above = (described.get(name, described.get(short)) for name, short in limits.items())
    if high is not None:
        return f" from {low} to {high}"
    if above is not None:
        return f" above {above}"
    return "" if low is None else f" of at least {low}"
