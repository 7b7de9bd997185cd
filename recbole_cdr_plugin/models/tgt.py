from recbole_cdr_plugin.models.base import StagedModel


class TGT(StagedModel):
    """The base model on target ratings alone: what is left when nothing is carried across."""
