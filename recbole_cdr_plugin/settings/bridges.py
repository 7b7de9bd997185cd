"""The settings of bridges, and of the two ways to fit one."""

from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from recbole_cdr_plugin.settings.base import ModelConfig, Number, Whole, setting
from recbole_cdr_plugin.settings.difsr import EncoderConfig

Loss = Annotated[
    Literal["task", "mapping"],
    Field(description="Aim at the user's interactions, or at their fitted embedding."),
]
HiddenSize = Annotated[Whole, Field(ge=0, le=4096, description="Hidden units of the map; 0 is a linear one.")]
HISTORY_KEYS = {"history_length", "history_above"}
SMALL_ENCODER = EncoderConfig.model_construct(
    n_layers=1,
    n_heads=1,
    inner_size=32,
    attribute_hidden_size=8,
    fusion_type="sum",
    hidden_dropout_prob=0.2,
    attn_dropout_prob=0.0,
)


class BridgeConfig(ModelConfig):
    """Every bridge's settings. Subclass it to add your own."""

    bridge_loss: Loss = "task"
    history_length: Whole = setting(20, "The latest source items that a bridge reads.", ge=1, le=1000)
    history_above: Number | None = setting(
        None, "Only items rated above this are read. The tuned recipe counts in standard deviations."
    )

    @property
    def has_network(self) -> bool:
        return True


class TunedFitConfig(BridgeConfig):
    """Bridges by the tuned recipe."""

    epochs: Whole = setting(
        100, "The most for the bridge's network. With validation, one has about 24 steps.", ge=1
    )
    learning_rate: Number = setting(0.003, "Adam's.", gt=0)
    stopping_step: Whole = setting(2, "Epochs without gain that are borne.", ge=0)
    user_batch_size: Whole = setting(256, "Users in a step.", ge=1)

    def unused(self) -> set[str]:
        of_network = {"epochs", "learning_rate", "stopping_step", "user_batch_size"}
        return super().unused() | (set() if self.has_network else of_network)


class PaperFitConfig(BridgeConfig):
    """Bridges by the paper's recipe."""

    meta_batch_size: Whole = setting(128, "Ratings in a step of the task-oriented loss.", ge=1)
    mapping_batch_size: Whole = setting(64, "Users in a step of the mapping-oriented loss.", ge=1)

    def unused(self) -> set[str]:
        return super().unused() | {"mapping_batch_size" if self.bridge_loss == "task" else "meta_batch_size"}


class PTUPCDRConfig(BridgeConfig):
    """PTUPCDR."""

    meta_hidden_size: Whole = setting(50, "Hidden units of the meta network.", ge=1, le=4096)
    history_encoder: Literal["attention", "DIFSR"] = setting("attention", "The characteristic encoder.")
    difsr_encoder: EncoderConfig = setting(
        SMALL_ENCODER, "DIF-SR's settings for it; by default one layer and head."
    )

    @field_validator("difsr_encoder", mode="before")
    @classmethod
    def _over_the_defaults(cls, given: Any) -> Any:
        return vars(SMALL_ENCODER) | given if isinstance(given, dict) else given

    def attribute_groups(self) -> tuple[str, ...]:
        return super().attribute_groups() + (("source",) if self.history_encoder == "DIFSR" else ())

    def unused(self) -> set[str]:
        return super().unused() | (set() if self.history_encoder == "DIFSR" else {"difsr_encoder"})


class LinearBridgeConfig(BridgeConfig):
    @property
    def has_network(self) -> bool:
        return False

    def unused(self) -> set[str]:
        return super().unused() | HISTORY_KEYS


class EMCDRConfig(LinearBridgeConfig):
    """EMCDR."""

    bridge_loss: Loss = "mapping"
    mapping_hidden_size: HiddenSize = 0

    @property
    def has_network(self) -> bool:
        return self.mapping_hidden_size > 0


class DCDCSRConfig(EMCDRConfig):
    """DCDCSR."""

    mapping_hidden_size: HiddenSize = 20


class SSCDRConfig(DCDCSRConfig):
    """SSCDR, besides DCDCSR's."""

    neighbour_weight: Number = setting(0.5, "The share of a user's items in their embedding.", ge=0, le=0.99)
    triplet_weight: Number = setting(0.5, "The weight of the triplet loss.", ge=0)

    def unused(self) -> set[str]:
        return super().unused() - HISTORY_KEYS
