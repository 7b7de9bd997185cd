"""Small atomic datasets and RecBole's usual steps, for the tests of this folder."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
from recbole.config import Config
from recbole.data import create_dataset, data_preparation
from recbole.utils import get_model, get_trainer, init_seed

import recbole_cdr_plugin  # noqa: F401

INTER_HEADER = "user_id:token\titem_id:token\ttimestamp:float"
ITEM_HEADER = "item_id:token\ttitle:token_seq\tbrand:token\ttags:token_seq\tprice:float"
N_ITEMS = 30
SMALL = {
    "data_path": "data",
    "use_gpu": False,
    "enable_amp": False,
    "tensorboard_dir": False,
    "show_progress": False,
    "MAX_ITEM_LIST_LENGTH": 6,
    "hidden_size": 16,
    "inner_size": 16,
    "attribute_hidden_size": 4,
    "hidden_dropout_prob": 0.0,
    "attn_dropout_prob": 0.0,
    "epochs": 2,
    "eval_step": 1,
    "train_batch_size": 128,
    "learning_rate": 0.02,
    "topk": [1, 20],
}


def write_table(suffix, rows, header=INTER_HEADER):
    path = Path("data/shop") / f"shop.{suffix}"
    path.parent.mkdir(parents=True, exist_ok=True)
    lines = [header, *("\t".join(map(str, row)) for row in rows)]
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")


def write_shop(n_users=100):
    """Each user walks round the items in strides of 1 or 7, so the next item takes two to tell."""
    rng = np.random.default_rng(0)
    rows = []
    for user in range(n_users):
        start, stride = rng.integers(N_ITEMS), rng.choice([1, 7])
        length = rng.integers(6, 16)
        rows += [(f"u{user}", f"i{(start + stride * step) % N_ITEMS}", step) for step in range(length)]
    write_table("inter", rng.permutation(rows))
    items = [
        (f"i{n}", f"Item {n}", f"b{n % 4}" if n % 5 else "", f"t{n % 3} s{n % 2}", n * 1.5 if n % 7 else "")
        for n in range(N_ITEMS - 1)
    ]
    write_table("item", items, ITEM_HEADER)


def configure(model="DIFSR", **settings):
    return Config(model, "shop", config_dict=SMALL | settings)


def prepare(**settings):
    config = configure(**settings)
    init_seed(config["seed"], config["reproducibility"])
    dataset = create_dataset(config)
    train, valid, test = data_preparation(config, dataset)
    model = get_model("DIFSR")(config, train._dataset)
    trainer = get_trainer(config["MODEL_TYPE"], "DIFSR")(config, model)
    return SimpleNamespace(
        config=config, dataset=dataset, train=train, valid=valid, test=test, model=model, trainer=trainer
    )
