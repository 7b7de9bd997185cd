from recbole_cdr_plugin.models.base import StagedModel


class GMF(StagedModel):
    """The GMF base alone, on any RecBole dataset. See networks/sides.py."""
