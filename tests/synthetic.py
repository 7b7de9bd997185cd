"""Two small domains whose ratings come from a known model."""

from pathlib import Path

import numpy as np
import pandas as pd

import recbole_cdr_plugin as cdr


def planted(n_users=500, n_items=60, per_user=20, two_bridges=False, picky=True, drift=0.0, seed=0):
    """A user's target taste is their source taste times a rotation.

    With `two_bridges` half of the users take the opposite rotation, and can be told only by which
    source items they rated. `picky` users tend to rate what suits their taste, and
    `drift` is a part of the target taste that the source does not tell.
    """
    random = np.random.default_rng(seed)
    taste, generosity = random.normal(0, 1, (n_users, 2)), random.normal(0, 0.4, n_users)
    group = np.arange(n_users) % 2 if two_bridges else np.zeros(n_users, int)
    carried = taste @ np.array([[0.0, 1.0], [-1.0, 0.0]]) * (1 - 2 * group)[:, None]

    if drift:
        carried += random.normal(0, drift, carried.shape)

    def domain(prefix, tastes, is_source):
        vectors, biases = random.normal(0, 0.5, (n_items, 2)), random.normal(0, 0.3, n_items)
        chance = picky * tastes @ vectors.T + random.gumbel(size=(n_users, n_items))
        if is_source and two_bridges:
            shelf = np.arange(n_items) % 2
            chance, biases = chance + 2.5 * (shelf == group[:, None]), biases + 0.8 * shelf - 0.4
        items = np.argsort(-chance, axis=1)[:, :per_user].ravel()
        users = np.repeat(np.arange(n_users), per_user)
        score = 3 + generosity[users] + biases[items] + (tastes[users] * vectors[items]).sum(1)
        return pd.DataFrame(
            {
                "user_id": [f"u{user}" for user in users],
                "item_id": [f"{prefix}{item}" for item in items],
                "rating": (np.rint(2 * (score + random.normal(0, 0.25, len(users)))) / 2).clip(0.5, 5),
                "timestamp": 1.4e9 + random.permutation(len(users)),
            }
        )

    return domain("s", taste, True), domain("t", carried, False)


def write(folder, source, target, **more):
    """Convert the frames, and return the settings that name them."""
    for name, frame in {"books": source, "films": target, **more}.items():
        cdr.convert(frame, name, folder)
    sources = ["books", *more] if more else "books"
    return {"source_domain": sources, "target_domain": "films", "data_path": str(folder), "split_by": "user"}


def experiment(model="PTUPCDR", shared=None, **settings):
    """A run in memory. As in a file, the settings may be meant for other models."""
    from recbole_cdr_plugin.runs.experiment import run_experiment
    from recbole_cdr_plugin.settings.resolve import complete

    given = {"model": model, "tensorboard_dir": False, "use_gpu": False, **settings}
    return run_experiment(complete(given, shared=settings), shared)


def briefly(epochs=1):
    """A config file that shortens the training of the models that have epochs."""
    Path("briefly.yaml").write_text(f"epochs: {epochs}")
    return "briefly.yaml"


def vectors(run):
    """Of all users and items."""
    return run.model.scorer.vectors(run.split.schema.relevant(run.split.final))


def random_rows(seed, n_owners=30, n_items=20, density=0.3):
    from recbole_cdr_plugin.core.interactions import Interactions

    random = np.random.default_rng(seed)
    is_rated = random.random((n_owners, n_items)) < density
    is_rated[0] = is_rated[:, 0] = False
    owners, columns = is_rated.nonzero()
    return Interactions.from_entries(owners, columns, random.normal(size=len(owners)), is_rated.shape)


def clubs(n_users=400, n_items=60, per_user=6, seed=0):
    """Each user is in one of four clubs, which has its own items in each domain, some more popular."""
    random, size = np.random.default_rng(seed), n_items // 4

    def domain(prefix):
        chance = -np.log(np.arange(size) + 3) + random.gumbel(size=(n_users, size))
        users = np.repeat(np.arange(n_users), per_user)
        items = np.argsort(-chance, axis=1)[:, :per_user].ravel() + users % 4 * size
        columns = {
            "user_id": [f"u{user}" for user in users],
            "item_id": [f"{prefix}{item}" for item in items],
        }
        return pd.DataFrame(columns).assign(rating=random.integers(1, 6, len(users)))

    return domain("s"), domain("t")


def served(source, target, **settings):
    """Train on two frames in the current folder, and load the result."""
    task = write("data", source, target)
    return cdr.Recommender(cdr.train(**task, **settings, tensorboard_dir=False).folder)


def ndcg(lists, wanted):
    """At 10, as the mean over the users of `wanted`."""
    hits = lists[lists["rank"] <= 10].merge(wanted[["user_id", "item_id"]])
    gains = (1 / np.log2(hits["rank"] + 1)).groupby(hits.user_id).sum()
    ideal = wanted.user_id.value_counts().map(
        lambda count: (1 / np.log2(np.arange(min(count, 10)) + 2)).sum()
    )
    return (gains / ideal).fillna(0).mean()
