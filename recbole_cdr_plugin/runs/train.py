"""`train`: settings in, a run out."""

import logging
import os
import time
import uuid
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

from recbole_cdr_plugin.converters.download import ensure_domains
from recbole_cdr_plugin.core.errors import CdrError, SettingsError
from recbole_cdr_plugin.core.folder import BOARD, LOG, check_free, writing_run
from recbole_cdr_plugin.core.memory import reuse_freed_memory
from recbole_cdr_plugin.data.domains import load_domains
from recbole_cdr_plugin.recbole.configuring import literal_config
from recbole_cdr_plugin.runs.log import logging_to
from recbole_cdr_plugin.runs.run import Run, SeveralRuns
from recbole_cdr_plugin.settings.models import find_model
from recbole_cdr_plugin.settings.resolve import (
    dataset_name,
    is_cross_domain,
    resolve_each,
    runs_as_in_recbole,
)
from recbole_cdr_plugin.settings.run import DomainsConfig, ProcessConfig, TaskConfig

logger = logging.getLogger("recbole_cdr_plugin")
Frames = Mapping[str, Any]


def train(model: str | type | None = None, config_files: Any = (), **settings: Any) -> Run:
    """Train and test a model, and write its folder.

    Args:
        model: A name, `module:Class`, or a class of your own: a Bridge, an Estimator or a RecBole model.
        config_files: One YAML file or several; later ones win.
        **settings: Any key of docs/settings.md; they win over the files. A domain may be a DataFrame, and
            several sources a list or a dict of them. With `output_dir=False` nothing is written.

    Returns:
        The run, with its `result`, its `table` and its `recommender`. With several targets or `reverse`,
        its `runs` has such a run for each, by a name such as books-to-films.

    Raises:
        CdrError: For a wrong or unused setting, unusable data, or training that diverges.
    """
    frames = _take_frames(settings)
    each = resolve_each(config_files, settings | ({"model": model} if model else {}))
    return train_resolved(each[0], frames) if len(each) == 1 else _train_several(each, frames)


def _train_several(each: list[dict[str, Any]], frames: Frames) -> Run:
    """Each run has a folder inside `output_dir`, and all are checked before the first starts."""
    root = (
        each[0]["output_dir"] is not False
        and Path(each[0]["output_dir"] or _new_folder(each[0])).expanduser()
    )
    for settings in each:
        settings["output_dir"] = root and str(root / dataset_name(settings))
        _free_folder(settings)
    runs = {dataset_name(settings): train_resolved(settings, frames) for settings in each}
    return SeveralRuns(root or None, {name: run.result for name, run in runs.items()}, runs=runs)


def train_resolved(settings: dict[str, Any], frames: Frames) -> Run:
    entry, processes = find_model(settings["model"]), ProcessConfig.of(settings)
    settings = {key: value for key, value in settings.items() if key not in ProcessConfig.model_fields}
    if unused := settings.get("unused_settings"):
        logger.info(f"Not used by {settings['model']} with these settings: {', '.join(unused)}.")
    if "data_path" in settings:
        settings["data_path"] = os.path.expanduser(settings["data_path"])
    is_parallel = processes.nproc > 1 or processes.world_size > 0
    if not runs_as_in_recbole(entry, settings):
        if entry.kind == "recbole" and (is_parallel or "TORCHELASTIC_RUN_ID" in os.environ):
            raise SettingsError("On the plugin's splits a RecBole model trains in one process.")
        settings["output_dir"] = _free_folder(settings)
    return _spawn(settings, frames, processes) if is_parallel else _train_here(settings, frames)


def _take_frames(settings: dict[str, Any]) -> dict[str, Any]:
    """Put a name in the place of each DataFrame among the domains and held-out files."""
    frames = {}

    def named(name: str, domain: Any) -> Any:
        if not hasattr(domain, "iloc"):
            return domain
        frames[name] = domain
        return name

    for side in ("source", "target"):
        given = settings.get(f"{side}_domain")
        if isinstance(given, list | tuple):
            settings[f"{side}_domain"] = [named(f"{side}_{n}", domain) for n, domain in enumerate(given, 1)]
        elif isinstance(given, dict) and all(hasattr(domain, "iloc") for domain in given.values()):
            names = [named(name, domain) for name, domain in given.items()]
            settings[f"{side}_domain"] = names[0] if len(names) == 1 else names
        elif given is not None:
            settings[f"{side}_domain"] = named(side, given)
    for key in settings.keys() & {"test_file", "valid_file"}:
        settings[key] = named(f"{key} in memory", settings[key])
    return frames


def _free_folder(settings: dict[str, Any]) -> str | bool:
    if settings["output_dir"] is False:
        return False
    folder = Path(settings["output_dir"] or _new_folder(settings)).expanduser()
    check_free(folder, settings["overwrite"])
    return str(folder)


def _new_folder(settings: dict[str, Any]) -> str:
    return (
        f"runs/{settings['model'].rpartition(':')[2]}-{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:6]}"
    )


def _train_here(settings: dict[str, Any], frames: Frames) -> Run:
    if "output_dir" not in settings:
        return _run_as_recbole(settings)
    loading = _load_ahead(settings) if is_cross_domain(settings) and not frames else None
    from recbole_cdr_plugin.runs.experiment import for_serving
    from recbole_cdr_plugin.runs.outputs import result_of, snapshot_of, write_outputs

    if loading:
        loading.result()
    if _rank(settings):  # only the first process writes
        logger.setLevel(logging.ERROR)
        for_serving(settings | {"tensorboard_dir": False}, frames)
        return Run(None, {})
    board = settings["tensorboard_dir"]
    if settings["output_dir"] is False:
        experiment = for_serving(settings | {"tensorboard_dir": board or False}, frames)
        return Run(None, result_of(experiment), snapshot_of(experiment.served))
    folder = Path(settings["output_dir"])
    with writing_run(folder, settings["overwrite"]) as incoming, logging_to(incoming / LOG):
        board = str(incoming / BOARD) if board is None else board
        experiment = for_serving(settings | {"tensorboard_dir": board}, frames)
        experiment.trainer.tensorboard.close()
        run = Run(folder, write_outputs(experiment, incoming))
        logger.debug(f"\n{run}")
    return run


def _load_ahead(settings: dict[str, Any]) -> Future[Any]:
    """Start loading in a thread, to be done by the time torch and RecBole are imported."""
    config, model = (
        DomainsConfig.of(settings),
        find_model(settings["model"]).config_class(TaskConfig.of(settings)),
    )
    with_unrated = "item" in model.of(settings).attribute_groups()
    ensure_domains(settings)  # here Ctrl-C can stop a download
    return ThreadPoolExecutor(1).submit(load_domains, config, Path(config.data_path), {}, with_unrated)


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


def _spawn(settings: dict[str, Any], frames: Frames, config: ProcessConfig) -> Run:
    import torch
    import torch.multiprocessing as processes

    if "output_dir" not in settings and not torch.cuda.is_available():
        raise SettingsError("RecBole trains its own models on several processes only with GPUs.")
    group = config.model_dump() | {
        "world_size": max(config.world_size, config.nproc),
        "offset": config.group_offset,
    }
    with processes.get_context("spawn").Manager() as manager:
        outcomes = manager.dict()
        try:
            processes.spawn(_work, (settings | group, frames, outcomes), config.nproc)
        except processes.ProcessRaisedException:
            if "error" not in outcomes:
                raise
            raise outcomes["error"] from None
        return outcomes[0]


def _work(rank: int, settings: dict[str, Any], frames: Frames, outcomes: Any) -> None:
    import torch
    from threadpoolctl import threadpool_limits

    reuse_freed_memory()
    os.environ["LOCAL_WORLD_SIZE"] = str(settings["nproc"])  # as torchrun does; the kernels' threads go by it
    n_threads = max(1, torch.get_num_threads() // settings["nproc"])
    threadpool_limits(n_threads, "blas")
    torch.set_num_threads(n_threads)
    try:
        outcomes[rank] = _train_here(settings | {"local_rank": rank}, frames)
    except (CdrError, OSError) as error:
        outcomes["error"] = error
        raise
    if torch.distributed.is_initialized():
        torch.distributed.destroy_process_group()
