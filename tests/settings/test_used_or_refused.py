from pathlib import Path

import pandas as pd
import pytest
from synthetic import clubs, write

import recbole_cdr_plugin as cdr
from recbole_cdr_plugin.cli import main
from recbole_cdr_plugin.settings.resolve import resolve

DOMAINS = {"source_domain": "books", "target_domain": "films"}


@pytest.mark.parametrize(
    "settings",
    [
        {"hidden_size": 8},
        {"train_batch_size": 64},
        {"weight_decay": 0.1},
        {"model": "EMCDR", "epochs": 3},
        {"model": "CMF", "history_length": 5},
        {"model": "Bias", "embedding_size": 4},
        {"model": "BPR", "meta_hidden_size": 4},
        {"recipe": "paper", "mapping_batch_size": 8},
        {"difsr_encoder": {"n_layers": 2}},
        {"item_attributes": ["brand"]},
    ],
    ids=str,
)
def test_another_models_key_is_refused_when_given_and_listed_when_in_a_file(settings):
    *chosen, key = settings
    with pytest.raises(cdr.CdrError, match=f"{key} does not apply"):
        resolve([], DOMAINS | settings)
    Path("all.yaml").write_text(f"{key}: {settings[key]}")
    assert resolve("all.yaml", DOMAINS | {name: settings[name] for name in chosen})["unused_settings"] == [
        key
    ]


@pytest.mark.parametrize(
    "line", ["val_interval: {rating: '[3,inf)'}", "embeding_size: 3", "source_domain: [a, a]", "epochs: many"]
)
def test_a_file_excuses_no_other_mistake(line):
    Path("task.yaml").write_text(f"source_domain: books\ntarget_domain: films\n{line}")
    with pytest.raises(cdr.CdrError):
        resolve("task.yaml", {})


def test_a_grid_refuses_a_key_that_none_of_its_models_uses():
    with pytest.raises(cdr.CdrError, match="hidden_size applies to no model"):
        cdr.run_benchmark(DOMAINS | {"models": ["CMF"]}, hidden_size=4)


def test_names_and_ids_in_yaml_stay_text():
    Path("task.yaml").write_text("source_domain: [2023_01, no]\ntarget_domain: 010\ntest_users: [007, 1e3]")
    settings = resolve("task.yaml", {})
    found = [*settings["source_domain"], settings["target_domain"], *settings["test_users"]]
    assert found == ["2023_01", "no", "010", "007", "1e3"]


@pytest.mark.parametrize("word", ["no", "off", "0", "False"])
def test_no_does_not_overwrite(task, word):
    Path("run").mkdir()
    Path("run/result.json").write_text("old")
    flags = [f"--{key}={value}" for key, value in task.items()]
    assert main(["train", *flags, "--output_dir=run", f"--overwrite={word}"]) == 1


def test_field_names_separator_and_encoding_are_used(task, frames):
    header = ["who:token", "what:token", "stars:float", "when:float"]
    for name, frame in zip(DOMAINS.values(), frames):
        Path("own", name).mkdir(parents=True)
        rows = frame.assign(user_id=frame.user_id + "é", timestamp=frame.timestamp * 1000)
        rows.to_csv(f"own/{name}/{name}.inter", sep=";", header=header, index=False, encoding="cp1252")
    fields = {"USER_ID_FIELD": "who", "ITEM_ID_FIELD": "what", "RATING_FIELD": "stars", "TIME_FIELD": "when"}
    run = cdr.train("Bias", **DOMAINS, data_path="own", **fields, field_separator=";", encoding="cp1252")
    assert run.result["counts"]["target"]["rows"] == 10_000
    assert run.recommender.saved.known.source.times.max() == frames[0].timestamp.max()
    assert (
        run.recommender.predict(pd.DataFrame({"user_id": ["u1é"], "item_id": ["t1"]})).basis[0]
        != "fallback_item"
    )
    with pytest.raises(cdr.CdrError, match="no day:float column"):
        cdr.train("Bias", **task, TIME_FIELD="day")


def test_rankings_regularization_is_used(task):
    plain, strong = (
        cdr.train("EMCDR", **task, objective="ranking", **more) for more in ({}, {"reg_weight": 1e3})
    )
    assert plain.result["test_result"] != strong.result["test_result"]


def test_on_one_dataset_the_ratios_are_shares_of_the_rows(task):
    one = {"dataset": "films", "data_path": task["data_path"]}
    untested = cdr.train("MF", **one, test_ratio=0)
    assert not untested.result["test_result"] and len(untested.recommender.saved.known.target) == 9000
    assert len(cdr.train("MF", **one, test_ratio=0.5, valid_ratio=0).recommender.saved.known.target) == 5000


def test_dataframes_give_the_run_of_their_files_and_write_nothing():
    source, target = clubs(100)
    run = cdr.train(
        source_domain=source, target_domain=target.rename(columns={"rating": "Stars"}), output_dir=False
    )
    assert run.folder is None and not list(Path().iterdir())
    from_files = cdr.train(**write("data", source, target))
    assert run.result["test_result"] == from_files.result["test_result"]
    history = source[:6].assign(user_id="new")
    assert run.recommender.recommend("new", history=history).equals(
        from_files.recommender.recommend("new", history=history)
    )
