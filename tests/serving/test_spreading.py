import pandas as pd
from distributed import LocalCluster

from recbole_cdr_plugin.serving import spreading


def test_a_cluster_gives_the_lists_of_one_process(ranking_run, frames, monkeypatch):
    monkeypatch.setattr(spreading, "USERS_IN_A_TASK", 100)
    history = frames[0][:40].assign(user_id="new")
    asked = {"users": ["new", *frames[0].user_id.unique()], "history": history, "excluded": ["t1"]}
    with LocalCluster(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        spread = ranking_run.recommender.recommend(**asked, scheduler=cluster.scheduler_address)
    pd.testing.assert_frame_equal(spread, ranking_run.recommender.recommend(**asked), atol=1e-5)
