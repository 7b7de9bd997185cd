"""Joint models on arrays, without a run around them."""

from types import SimpleNamespace

import numpy as np

from recbole_cdr_plugin.core.histories import Histories
from recbole_cdr_plugin.core.interactions import Interactions
from recbole_cdr_plugin.estimators.joint import NETWORKS, Joint
from recbole_cdr_plugin.fitting.context import Context
from recbole_cdr_plugin.settings.models import MODELS

JOINT = [name for name, entry in MODELS.items() if entry.config in NETWORKS]


def rows(lists, n_items):
    """From each user's items."""
    users = np.repeat(np.arange(len(lists)), [len(items) for items in lists])
    items = np.array([item for items in lists for item in items], int)
    return Interactions.from_entries(users, items, np.ones(len(users)), (len(lists), n_items))


def histories(source, target, n_source_items, n_items):
    return Histories(np.arange(len(source)), rows(source, n_source_items), rows(target, n_items))


def estimator(name, train, twins=None, **settings):
    n_source_items = train.source.n_items
    schema = SimpleNamespace(
        twins=np.zeros(n_source_items, np.int32) if twins is None else np.array(twins, np.int32),
        n_users=len(train),
        n_items=train.target.n_items,
        n_source_items=n_source_items,
    )
    return Joint(MODELS[name].config.of(settings), schema)


def fitted(name, train, twins=None, **settings):
    model = estimator(name, train, twins, **settings)
    model.fit(train, None, Context(verbose=False))
    return model


def club_lists(clubs, n_items, per_user, random):
    """Item j is of club j % 4, and a user takes only their club's. Number 0 has none."""
    own = [np.arange(1, n_items)[np.arange(1, n_items) % 4 == club] for club in range(4)]
    return [[], *(random.choice(own[club], per_user, replace=False) for club in clubs[1:])]
