"""A small grid on planted data."""

import pandas as pd
from synthetic import planted, write

SMALL = "{use_gpu: False, epochs: 2, als_sweeps: 3, embedding_size: 4}"


def small_task(folder):
    task = write(folder, *planted(n_users=120, n_items=40, per_user=10))
    (folder / "small.yaml").write_text(SMALL)
    return task | {"config_files": str(folder / "small.yaml")}


def assert_same_figures(one, other):
    """Everything but the time taken, down to each user's error."""
    assert not one.failures and not other.failures
    for frames in ((one.cells, other.cells), (one.table, other.table)):
        pd.testing.assert_frame_equal(*(frame.drop(columns="seconds") for frame in frames), check_exact=True)


def record_stamps(folder):
    return {path.name: path.stat().st_mtime_ns for path in folder.glob("cells/*.npz")}
