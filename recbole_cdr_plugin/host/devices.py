"""The device that `use_gpu` and `gpu_id` ask for, and the process group of a distributed run."""

import os
from collections.abc import Callable
from typing import Any

from recbole_cdr_plugin.core.errors import SettingsError
from recbole_cdr_plugin.host.registry import register


def choose_device(config: Any, stock: Callable[[Any], None] | None = None) -> None:
    """Unlike RecBole, honour `use_gpu` and leave CUDA_VISIBLE_DEVICES alone: `gpu_id` counts within it.

    `stock` is RecBole's own method, given while a Config is being built and not when one is reloaded.
    """
    import torch

    settings = config.final_config_dict
    ours = "model_spec" in settings
    if ours:
        register(settings["model_spec"])  # a checkpoint may be loaded in a process that has not met its model
    if stock and "local_rank" in settings and not ours:
        return stock(config)
    rank = _join_process_group(settings) if stock and ours else None
    gpus = gpu_numbers(settings["gpu_id"])
    settings.update(gpu_id=",".join(map(str, gpus)), device=torch.device("cpu"))
    # The plugin's trainers share the work themselves, so RecBole's loaders must not shard it again.
    settings.update(single_spec=True, local_rank=rank or 0)
    if settings["use_gpu"] and gpus and torch.cuda.is_available():
        number = gpus[rank or 0] if len(gpus) > (rank or 0) else gpus[0] + (rank or 0)
        if number >= torch.cuda.device_count():
            raise SettingsError(f"gpu_id {number} is not among the {torch.cuda.device_count()} visible GPUs.")
        torch.cuda.set_device(number)
        settings["device"] = torch.device("cuda", number)
    if not gpus:
        settings["use_gpu"] = False  # or RecBole's trainer asks a CPU for its CUDA memory
    if rank:
        settings.update(state="error", show_progress=False)


def gpu_numbers(gpu_id: Any) -> list[int]:
    parts = gpu_id if isinstance(gpu_id, list | tuple) else str(gpu_id).split(",")
    try:
        return [int(part) for part in parts if part not in ("", "None") and int(part) >= 0]
    except ValueError:
        raise SettingsError(f"gpu_id must be numbers such as 0 or 0,1, not '{gpu_id}'.") from None


def _join_process_group(settings: dict[str, Any]) -> int | None:
    """This process's rank on its machine, if torchrun or RecBole's `nproc` started it."""
    import torch
    import torch.distributed as dist

    if "local_rank" in settings:
        rank = settings["local_rank"]
        address = f"tcp://{settings['ip']}:{settings['port']}"
        group = {
            "init_method": address,
            "rank": rank + settings["offset"],
            "world_size": settings["world_size"],
        }
    elif "TORCHELASTIC_RUN_ID" in os.environ:
        rank, group = int(os.environ["LOCAL_RANK"]), {}
    else:
        return None
    if not dist.is_initialized():
        on_gpu = settings["use_gpu"] and gpu_numbers(settings["gpu_id"]) and torch.cuda.is_available()
        has_nccl = on_gpu and dist.is_nccl_available()  # torch for Windows lacks it
        dist.init_process_group("cpu:gloo,cuda:nccl" if has_nccl else "gloo", **group)
    return rank
