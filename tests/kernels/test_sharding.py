import subprocess
import sys

import numpy as np
import pytest
import sharded_fits

N_PROCESSES = 3


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shards")
    alone = {name: sharded_fits.fitted(*size) for name, size in sharded_fits.SIZES.items()}
    launch = [f"--nproc_per_node={N_PROCESSES}", "--rdzv_backend=c10d", "--rdzv_endpoint=127.0.0.1:0"]
    command = [sys.executable, "-m", "torch.distributed.run", *launch, "--local_addr=127.0.0.1"]
    subprocess.run([*command, sharded_fits.__file__, folder], check=True, timeout=300)
    return {
        name: (alone[name], [np.load(folder / f"{name}{rank}.npz") for rank in range(N_PROCESSES)])
        for name in alone
    }


@pytest.mark.parametrize("size", sharded_fits.SIZES)
@pytest.mark.parametrize("part", ["users_by_item", "values_by_item", "factors", "similarities", "trends"])
def test_every_process_ends_with_what_one_alone_fits(results, size, part):
    alone, together = results[size]
    for result in together:
        np.testing.assert_allclose(result[part], alone[part], rtol=1e-6)


def test_each_process_holds_its_share_of_rows_and_columns(results):
    alone, together = results["usual"]
    shares = np.array([result["own_rows"] for result in together]) / alone["own_rows"]
    np.testing.assert_allclose(shares.sum(axis=0), 1)
    assert shares.max() < 0.6
