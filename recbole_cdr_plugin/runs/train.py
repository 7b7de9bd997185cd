"""`train`: settings in, a run's folder out."""

import logging
import os
import time
import uuid
from pathlib import Path
from typing import Any

from recbole_cdr_plugin.core.defaults import plugin_models
from recbole_cdr_plugin.core.errors import CdrError, DataError, SettingsError
from recbole_cdr_plugin.core.folder import BOARD, LOG, check_free, writing_run
from recbole_cdr_plugin.data.domains import load_ahead
from recbole_cdr_plugin.host.literal import literal_config
from recbole_cdr_plugin.runs.log import logging_to
from recbole_cdr_plugin.runs.run import Run
from recbole_cdr_plugin.runs.settings import is_cross_domain, resolve, with_defaults

logger = logging.getLogger("recbole_cdr_plugin")
PROCESS_DEFAULTS = {"nproc": 1, "world_size": -1, "ip": "localhost", "port": "5678", "group_offset": 0}


def train(model: str | None = None, config_files: Any = (), **settings: Any) -> Run:
    """Train and test a model, and write its folder. Any setting can be a keyword or stand in a file."""
    resolved = resolve(config_files, settings | ({"model": model} if model else {}))
    processes = {key: resolved.pop(key, default) for key, default in PROCESS_DEFAULTS.items()}
    if not (isinstance(processes["nproc"], int) and processes["nproc"] >= 1):
        raise SettingsError(f"nproc must be a whole number of at least 1, not {processes['nproc']!r}.")
    is_own = resolved["model"] in plugin_models()
    if is_own or is_cross_domain(resolved):
        name = f"{resolved['model']}-{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:6]}"
        folder = Path(str(resolved.get("output_dir") or f"runs/{name}")).expanduser()
        check_free(folder, bool(resolved.get("overwrite")))
        resolved["output_dir"] = str(folder)
    elif resolved.get("output_dir"):
        raise SettingsError(
            "A stock model on one dataset runs as in RecBole: set checkpoint_dir, not output_dir."
        )
    is_parallel = processes["nproc"] > 1 or processes["world_size"] > 0
    if not is_own and is_cross_domain(resolved) and (is_parallel or "TORCHELASTIC_RUN_ID" in os.environ):
        raise SettingsError("Across domains a stock model trains in one process.")
    return _spawn(resolved, **processes) if is_parallel else _train_here(resolved)


def _train_here(settings: dict[str, Any]) -> Run:
    complete = with_defaults(settings)
    data_path = Path(str(complete.get("data_path", "dataset"))).expanduser()
    if "data_path" in settings:
        settings = settings | {"data_path": str(data_path)}
    if "output_dir" not in settings:
        return _run_as_recbole(settings)
    loading = load_ahead(complete, data_path) if is_cross_domain(settings) else None
    if not loading and settings["dataset"] != "ml-100k" and not (data_path / settings["dataset"]).is_dir():
        raise DataError(f"There is no folder {data_path / settings['dataset']}. Check dataset and data_path.")
    from recbole_cdr_plugin.runs.experiment import run_experiment
    from recbole_cdr_plugin.runs.outputs import write_outputs

    if loading:
        loading.result()
    if _rank(settings):  # only the first process writes
        logger.setLevel(logging.ERROR)
        run_experiment(settings | {"tensorboard_dir": False})
        return Run(None, {})
    folder = Path(settings["output_dir"])
    with writing_run(folder, bool(settings.get("overwrite"))) as incoming, logging_to(incoming / LOG):
        experiment = run_experiment({"tensorboard_dir": str(incoming / BOARD)} | settings)
        experiment.trainer.tensorboard.close()
        run = Run(folder, write_outputs(experiment, incoming))
        logger.debug(f"\n{run}")
    return run


def _rank(settings: dict[str, Any]) -> int:
    if "TORCHELASTIC_RUN_ID" in os.environ:
        return int(os.environ["RANK"])
    return settings.get("offset", 0) + settings.get("local_rank", 0)


def _run_as_recbole(settings: dict[str, Any]) -> Run:
    """RecBole's own `run_recbole`, logs and checkpoints, but with no value evaluated as code."""
    from recbole.quick_start import quick_start

    given = {key: value for key, value in settings.items() if key not in ("model", "dataset")}
    stock, quick_start.Config = quick_start.Config, literal_config
    try:
        result = quick_start.run_recbole(settings["model"], settings["dataset"], config_dict=given)
    finally:
        quick_start.Config = stock
    return Run(None, {"model": settings["model"], **result})


def _spawn(
    settings: dict[str, Any], nproc: int, world_size: int, ip: str, port: Any, group_offset: int
) -> Run:
    import torch
    import torch.multiprocessing as processes

    if settings["model"] not in plugin_models() and not torch.cuda.is_available():
        raise SettingsError("RecBole trains its own models on several processes only with GPUs.")
    group = {
        "nproc": nproc,
        "world_size": max(world_size, nproc),
        "ip": ip,
        "port": port,
        "offset": group_offset,
    }
    with processes.get_context("spawn").Manager() as manager:
        outcomes = manager.dict()
        try:
            processes.spawn(_work, (settings | group, outcomes), nproc)
        except processes.ProcessRaisedException:
            if "error" not in outcomes:
                raise
            raise outcomes["error"] from None
        return outcomes[0]


def _work(rank: int, settings: dict[str, Any], outcomes: Any) -> None:
    import torch

    torch.set_num_threads(max(1, torch.get_num_threads() // settings["nproc"]))
    try:
        outcomes[rank] = _train_here(settings | {"local_rank": rank})
    except (CdrError, OSError) as error:
        outcomes["error"] = error
        raise
    if torch.distributed.is_initialized():
        torch.distributed.destroy_process_group()
