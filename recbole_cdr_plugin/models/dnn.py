from recbole_cdr_plugin.models.base import StagedModel


class DNN(StagedModel):
    """The DNN base alone, on any RecBole dataset. See networks/sides.py."""
