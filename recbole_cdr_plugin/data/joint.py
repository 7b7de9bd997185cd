"""The cross-domain split for RecBole's own models, which know of one table of interactions."""

import numpy as np
from recbole.data.interaction import Interaction

from recbole_cdr_plugin.core.rows import Rows, least_relevant
from recbole_cdr_plugin.data.dataset import CrossDomainDataset


class JointDataset(CrossDomainDataset):
    """Training rows of both domains, as ids alone. Source items are numbered after the target's."""

    def _from_scratch(self) -> None:
        super()._from_scratch()
        catalogue = self.split.catalogue
        names = [f"{shelf.name}\t{token}" for shelf in catalogue.shelves for token in shelf.items.tokens]
        tokens = np.concatenate([self.field2id_token[self.iid_field], np.array(names, object)])
        self.field2id_token[self.iid_field] = tokens
        self.field2token_id[self.iid_field] = {token: number for number, token in enumerate(tokens)}
        del self.field2type[self.rating_field], self.field2source[self.rating_field]

    def _interaction(self, rows: Rows, users: np.ndarray | None = None) -> Interaction:
        """A context-aware model would take the rating for a feature."""
        interaction = super()._interaction(rows, users)
        interaction.drop(self.rating_field)
        return interaction

    def _training_rows(self) -> Rows:
        tuning = self.split.training.tuning
        least, catalogue = least_relevant(self.config["threshold"]), self.split.catalogue
        per_source = np.array([least if shelf.has_ratings else 0 for shelf in catalogue.shelves], np.float32)
        source = tuning.source.reaching(per_source[catalogue.shelf_of(tuning.source.columns)])
        return tuning.target.reaching(least).beside(source)
