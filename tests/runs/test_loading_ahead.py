import recbole_cdr_plugin as cdr
from recbole_cdr_plugin.data import domains


def test_a_run_reads_its_files_once(task, monkeypatch):
    loads, load = [], domains._load
    monkeypatch.setattr(domains, "_last_loaded", {})
    monkeypatch.setattr(domains, "_load", lambda *arguments: loads.append(1) or load(*arguments))
    cdr.train("Mean", **task, output_dir=False)
    assert len(loads) == 1
