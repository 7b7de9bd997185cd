from recbole_cdr_plugin.models.bias import Bias
from recbole_cdr_plugin.models.mean import Mean


class Popularity(Bias):
    """Items by their number of training rows: ranking with no factors. RecBole's Pop counts batches."""

    basis = Mean.basis
