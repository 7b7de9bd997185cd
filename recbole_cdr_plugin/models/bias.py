from recbole_cdr_plugin.models.base import StagedModel


class Bias(StagedModel):
    """The mean plus an item's bias, and a user's if they have target ratings: MF with no factors."""

    def build(self) -> int:
        self.base, self.width, self.is_paper = "MF", 0, False
        return super().build()
