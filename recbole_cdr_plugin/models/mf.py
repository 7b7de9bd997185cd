from recbole_cdr_plugin.models.base import StagedModel


class MF(StagedModel):
    """The MF base alone, on any RecBole dataset. See networks/sides.py."""
