"""CrossRank's settings."""

from typing import Annotated, Literal, get_args

from pydantic import BeforeValidator

from recbole_cdr_plugin.settings.base import ModelConfig, Names, Whole, as_list, setting

PathName = Literal["trend", "neighbours", "bridge", "factors", "own", "content"]


class CrossRankConfig(ModelConfig):
    """CrossRank."""

    paths: Annotated[list[PathName], BeforeValidator(as_list)] = setting(
        list(get_args(PathName)), "What scores are made of. `own` is the user's own target rows."
    )
    path_weights: Literal["generated", "shared", "fixed"] = setting(
        "generated", "A network generated for each user, one network for all, or one weighted sum for all."
    )
    embedding_size: Whole | None = setting(
        None, "The number of factors. By default from 32 to 128, by the size of the data.", ge=1, le=256
    )
    content_fields: Names | None = setting(
        None, "Fields of the .item files to read as content. By default all texts, labels and vectors."
    )

    def attribute_groups(self) -> tuple[str, ...]:
        return ("item", "content") if "content" in self.paths else ()

    def unused(self) -> set[str]:
        return set() if "content" in self.paths else {"content_fields"}
