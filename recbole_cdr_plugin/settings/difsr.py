"""DIF-SR's settings."""

from typing import ClassVar, Literal

from pydantic import field_validator

from recbole_cdr_plugin.settings.base import Config, Number, Whole, setting
from recbole_cdr_plugin.settings.factors import AttributesConfig


class EncoderConfig(Config):
    n_layers: Whole = setting(2, "The depth.", ge=1)
    n_heads: Whole = setting(4, "Heads in a layer.", ge=1)
    inner_size: Whole = setting(256, "The width of the feed-forward layers.", ge=1)
    attribute_hidden_size: Whole = setting(
        32, "The width of the position's and each attribute's vectors.", ge=1
    )
    fusion_type: Literal["sum", "concat", "gate"] = setting("gate", "How the streams' scores are fused.")
    hidden_dropout_prob: Number = setting(0.5, "Dropout of the item stream.", ge=0, le=0.99)
    attn_dropout_prob: Number = setting(0.2, "Dropout of the attention.", ge=0, le=0.99)


class DIFSRConfig(EncoderConfig, AttributesConfig):
    """DIFSR."""

    reads: ClassVar[tuple[str, ...]] = ("item",)

    MAX_ITEM_LIST_LENGTH: Whole = setting(50, "The most items read from a history.", ge=1)
    hidden_size: Whole = setting(128, "The width of the item stream.", ge=1)
    attribute_attention: bool = setting(True, "False leaves only items and positions in the attention.")
    attribute_loss_weight: Number = setting(0.1, "Of the attribute predictors' loss; 0 removes them.", ge=0)
    temperature: Number | None = setting(0.1, "Divides a cosine score; ~ is the paper's inner product.", ge=0)
    sampled_negatives: Whole | None = setting(512, "Scored in a step besides its own items; ~ is all.", ge=1)
    lookahead_decay: Number = setting(0.0, "The weight of the item after next in a target.", ge=0, le=0.99)
    epochs: Whole = setting(20, "Also the length of the learning rate's schedule.", ge=1)
    train_batch_size: Whole = setting(512, "Targets in a step, roughly.", ge=1)
    learner: Literal["adamw", "adam"] = setting("adamw", "For adam, lower the weight decay.")
    weight_decay: Number = setting(0.1, "Of the matrices.", ge=0)
    learning_rate: Number = setting(0.002, "The peak, from which it falls to 0 along a cosine.", ge=0)
    warmup_ratio: Number = setting(0.1, "The share of the epochs in which the rate rises.", ge=0, le=0.99)
    clip_grad_norm: dict[Literal["max_norm", "norm_type"], Number] | None = setting(
        {"max_norm": 5.0}, "RecBole's."
    )
    eval_step: Whole = setting(4, "Epochs between validations. The last epoch is validated too.", ge=0)
    stopping_step: Whole = setting(10, "Validations without gain that are borne.", ge=0)
    enable_amp: bool = setting(True, "bfloat16 in training, only on hardware that has it.")

    @field_validator("learner", mode="before")
    @classmethod
    def _in_any_case(cls, name: object) -> str:
        return str(name).lower()
