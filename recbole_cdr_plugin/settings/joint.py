"""The settings of the models that are trained on both domains at once. The keys are RecBole-CDR's."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, model_validator

from recbole_cdr_plugin.core.errors import SettingsError
from recbole_cdr_plugin.settings.base import ModelConfig, Number, Whole, as_list, setting
from recbole_cdr_plugin.settings.factors import Width

Count = Annotated[Whole, Field(ge=1)]
Layers = Annotated[
    list[Count], BeforeValidator(as_list), Field(min_length=1, description="The widths of the hidden layers.")
]
Negatives = Annotated[
    dict[Literal["uniform", "popularity"], Count],
    Field(min_length=1, max_length=1, description="Negatives for each interaction: uniform or popularity."),
]
BatchSize = Annotated[Count, Field(description="Pairs of each domain in a step, negatives included.")]
Rate = Annotated[Number, Field(gt=0, description="Adam's.")]
EvalStep = Annotated[Count, Field(description="Epochs between validations. The last one is validated too.")]
Patience = Annotated[Whole, Field(ge=0, description="Validations without gain that are borne.")]
Epochs = Annotated[Count, Field(description="The most passes over the target's interactions.")]
FixedEpochs = Annotated[Count, Field(description="The epochs if the model can score no validation user.")]
DropoutRate = Annotated[Number, Field(ge=0, le=0.99, description="Dropout.")]
Alpha = Annotated[Number, Field(ge=0, le=1, description="The source's share of the loss.")]
Penalty = Annotated[Number, Field(ge=0, description="Of the squared lengths of a batch's embeddings.")]
Depth = Annotated[Count, Field(description="Layers of graph convolution.")]


class JointConfig(ModelConfig):
    """Models trained on both domains at once."""

    embedding_size: Width = 64
    epochs: Epochs = 300
    epochs_without_validation: FixedEpochs = 30
    learning_rate: Rate = 0.001
    train_batch_size: BatchSize = 2048
    neg_sampling: Negatives = {"uniform": 1}  # noqa: RUF012
    eval_step: EvalStep = 5
    stopping_step: Patience = 2


class CoNetConfig(JointConfig):
    """CoNet."""

    mlp_hidden_size: Layers = [64, 32, 16, 8]  # noqa: RUF012
    reg_weight: Number = setting(0.001, "Of the norms of the cross connections.", ge=0)
    neg_sampling: Negatives = {"uniform": 3}  # noqa: RUF012
    train_batch_size: BatchSize = 8192
    epochs_without_validation: FixedEpochs = 10
    stopping_step: Patience = 0


class DTCDRConfig(JointConfig):
    """DTCDR."""

    mlp_hidden_size: Layers = [32, 16]  # noqa: RUF012
    dropout_prob: DropoutRate = 0.1
    alpha: Alpha = 0.5


class BiTGCFConfig(JointConfig):
    """BiTGCF."""

    n_layers: Depth = 2
    drop_rate: DropoutRate = 0.3
    lambda_source: Number = setting(0.8, "What a shared user keeps of their source vector.", ge=0, le=1)
    lambda_target: Number = setting(0.8, "What a shared user keeps of their target vector.", ge=0, le=1)
    reg_weight: Penalty = 0.001
    learning_rate: Rate = 0.005
    neg_sampling: Negatives = {"uniform": 4}  # noqa: RUF012
    train_batch_size: BatchSize = 40960
    epochs_without_validation: FixedEpochs = 50
    eval_step: EvalStep = 10


class CLFMConfig(JointConfig):
    """CLFM."""

    share_embedding_size: Whole = setting(32, "Of embedding_size, the part that the domains share.", ge=0)
    alpha: Alpha = 0.5
    reg_weight: Penalty = 0.0001

    @model_validator(mode="after")
    def _fits(self) -> "CLFMConfig":
        if self.share_embedding_size > self.embedding_size:
            raise SettingsError(
                f"share_embedding_size ({self.share_embedding_size}) cannot be above "
                f"embedding_size ({self.embedding_size})."
            )
        return self


class DeepAPFConfig(JointConfig):
    """DeepAPF."""

    neg_sampling: Negatives = {"uniform": 3}  # noqa: RUF012
    train_batch_size: BatchSize = 8192
    epochs_without_validation: FixedEpochs = 25


class NATRConfig(JointConfig):
    """NATR."""

    max_inter_length: Whole = setting(50, "The most entries read from a history.", ge=1)
    source_epochs: Whole = setting(30, "Passes over the source before it is frozen; at most epochs.", ge=1)


class CDRIBConfig(JointConfig):
    """CDRIB."""

    embedding_size: Width = 32
    n_layers: Depth = 2
    dropout_prob: DropoutRate = 0.3
    beta: Number = setting(1.0, "The weight of the users' divergence from the prior.", ge=0)
    learning_rate: Rate = 0.01
    train_batch_size: BatchSize = 163840
    neg_sampling: Negatives = {"uniform": 4}  # noqa: RUF012
    epochs: Epochs = 60
    epochs_without_validation: FixedEpochs = 40
    eval_step: EvalStep = 2
    stopping_step: Patience = 4


class UniCDRConfig(JointConfig):
    """UniCDR."""

    history_length: Whole = setting(10, "The most items pooled from each domain.", ge=1)
    aggregator: Literal["mean", "attention"] = setting("mean", "How a history is pooled.")
    mask_rate: Number = setting(0.1, "The chance that training hides a history item.", ge=0, le=0.99)
    domain_mask_rate: Number = setting(0.5, "The chance that it shows a shared user as cold.", ge=0, le=1)
    lambda_loss: Number = setting(0.4, "The predictions' share of the loss.", ge=0, le=1)
    dropout_prob: DropoutRate = 0.3
    neg_sampling: Negatives = {"uniform": 10}  # noqa: RUF012
    learning_rate: Rate = 0.005
    epochs_without_validation: FixedEpochs = 12
    train_batch_size: BatchSize = 22528
    eval_step: EvalStep = 2
