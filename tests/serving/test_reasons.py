"""`because`, against histories that really lack each item."""

import pandas as pd
import pytest
from synthetic import briefly, clubs

import recbole_cdr_plugin as cdr
from recbole_cdr_plugin.cli import main

SOURCE, TARGET = (rows.drop(columns="rating") for rows in clubs(300))
HISTORY = pd.DataFrame({"user_id": "new", "item_id": ["s0", "s3", "s16", "s20", "s31"]})


def trained(name, output_dir=False):
    domains = {"source_domain": SOURCE, "target_domain": TARGET}
    return cdr.train(
        name, briefly(), **domains, objective="ranking", test_ratio=0, output_dir=output_dir
    ).recommender


@pytest.mark.parametrize("name", ["CrossRank", "PTUPCDR", "CMF"])
def test_reasons_are_the_items_whose_removal_lowers_the_score_most(name):
    model = trained(name)
    lists = model.recommend("new", 20, history=HISTORY, reasons=2).set_index("item_id")

    def fall(item):
        rest = model.recommend("new", 60, history=HISTORY[HISTORY.item_id != item]).set_index("item_id")
        return lists.score - rest.score[lists.index]

    falls = pd.DataFrame({item: fall(item) for item in HISTORY.item_id})
    explained = lists.because[lists.because != "trending"]
    assert len(explained) >= 10
    for item, because in explained.items():
        assert because.split("|") == falls.loc[item].nlargest(2)[lambda best: best > 0].index.tolist()


def test_known_users_get_reasons_from_both_domains_in_any_batch(monkeypatch):
    model = trained("CrossRank")
    lists = model.recommend(TARGET[:120], reasons=8)  # more than a user has in either domain
    named = (
        lists.assign(item_id=lists.because.str.split("|")).explode("item_id").query("item_id != 'trending'")
    )
    assert len(named.merge(pd.concat([SOURCE, TARGET]))) == len(named)
    assert set(named.item_id.str[0]) == {"s", "t"}
    monkeypatch.setattr("recbole_cdr_plugin.scoring.reasons.ROWS_AT_ONCE", 300)
    assert model.recommend(TARGET[:120], reasons=8).equals(lists)
    assert (
        set(model.recommend("nobody", reasons=1).because) == {"trending"}
        and model.recommend([], reasons=1).empty
    )


def test_a_sequence_gives_reasons(tmp_path):
    cdr.convert(TARGET.assign(timestamp=range(len(TARGET))), "films", tmp_path)
    run = cdr.train("DIFSR", briefly(3), dataset="films", data_path=tmp_path, output_dir=False)
    because = set(run.recommender.recommend("u1", reasons=1).because) - {"trending"}
    assert because and because <= set(TARGET.query("user_id == 'u1'").item_id)


def test_the_command_prints_them_and_popularity_is_all_trending(capsys):
    trained("Popularity", "run")
    assert main(["recommend", "run", "--user=u1", "--topk=3", "--reasons=2"]) == 0
    assert capsys.readouterr().out.count(",trending\n") == 3
    assert main(["recommend", "run", "--user=u1", "--reasons=-1"]) == 1
    assert main(["recommend", "run", "--user=u1", "--reasons=1", "--topk=0"]) == 1


def test_other_models_refuse_new_items():
    with pytest.raises(cdr.CdrError, match="Only CrossRank"):
        trained("CMF").with_items(pd.DataFrame({"item_id": ["x"], "title": ["New"]}))
