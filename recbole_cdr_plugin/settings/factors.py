"""The settings of the three factor models."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from recbole_cdr_plugin.settings.base import ModelConfig, Names, Number, Whole, setting

BASES = ("MF", "GMF", "DNN", "FM")
Width = Annotated[Whole, Field(ge=1, le=256, description="The number of factors.")]
Sweeps = Annotated[
    Whole, Field(ge=1, description="Sweeps of ALS, when its regularization is not being chosen.")
]


class AttributesConfig(ModelConfig):
    item_attributes: Names | None = setting(None, "Fields of the .item files. By default all but titles.")
    user_attributes: Names | None = setting(None, "Fields of the .user files. By default all.")

    def unused(self) -> set[str]:
        groups = self.attribute_groups()
        is_read = {
            "item_attributes": "item" in groups or "source" in groups,
            "user_attributes": "user" in groups,
        }
        return super().unused() | {key for key, read in is_read.items() if not read}


class FactorsConfig(AttributesConfig):
    """Bases."""

    base_model: Literal["MF", "GMF", "DNN", "FM"] = setting("MF", "How two embeddings give a score.")
    embedding_size: Width = 10

    def attribute_groups(self) -> tuple[str, ...]:
        return ("user", "item", "source") if self.base_model == "FM" else super().attribute_groups()


class ExplicitALSConfig(FactorsConfig):
    """Factors for ratings."""

    reg_weight: Number | None = setting(
        None, "The regularization, on standardised ratings. By default it is chosen on validation.", gt=0
    )
    als_sweeps: Sweeps = 10


class ImplicitALSConfig(FactorsConfig):
    """Factors for ranking."""

    embedding_size: Width = 64
    reg_weight: Number = setting(0.01, "The regularization of the factors.", gt=0)
    als_sweeps: Sweeps = 5


class AdamConfig(FactorsConfig):
    """Factors by the paper's recipe."""

    epochs: Whole = setting(10, "Of every stage.", ge=1)
    learning_rate: Number = setting(0.01, "Adam's.", gt=0)
    train_batch_size: Whole = setting(256, "Ratings in a step of a base.", ge=1)


class NoFactorsConfig(ModelConfig):
    """A baseline is ALS with biases alone."""

    base_model: ClassVar[str] = "MF"
    embedding_size: ClassVar[int] = 0
    reg_weight: ClassVar[float] = 1.0
    als_sweeps: ClassVar[int] = 0


class ALSConfig(ModelConfig):
    """ALS."""

    embedding_size: Width = 128
    confidence: Number = setting(30.0, "How much more a row weighs than a pair without one.", gt=0)
    als_sweeps: Whole = setting(10, "Passes of alternating least squares.", ge=1)
