"""A second device without the hardware: tensors compute on the CPU, but obey a GPU's placement rules.

It finds tensors left on the wrong device. It says nothing of a GPU's kernels, memory or speed.
"""

import numpy as np
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

GPU = torch.device("cuda", 0)
MAY_MIX = {"copy_", "__set__", "_has_compatible_shallow_copy_type", "new_tensor"}


def is_there(tensor):
    return getattr(tensor.untyped_storage(), "is_on_gpu", False)


def _mark(result):
    for tensor in tree_leaves(result):
        if isinstance(tensor, torch.Tensor):
            tensor.untyped_storage().is_on_gpu = True
    return result


def _moved(tensor, to_gpu):
    if is_there(tensor) == to_gpu:
        return tensor
    return _mark(tensor.clone()) if to_gpu else tensor.clone()


def _arrays(values):
    """Those that have a place; a CPU scalar may meet any tensor."""
    found = [v for v in tree_leaves(values) if isinstance(v, torch.Tensor | np.ndarray)]
    return [v for v in found if v.ndim or (isinstance(v, torch.Tensor) and is_there(v))]


def _places(values):
    return {isinstance(v, torch.Tensor) and is_there(v) for v in _arrays(values)}


class PretendGpu(TorchFunctionMode):
    def __torch_function__(self, function, types, arguments=(), options=None):
        name, options = function.__name__, dict(options or {})
        if name == "__get__":
            return self._attribute(function, *arguments)
        if name in ("device", "_parse_to"):
            return function(*arguments, **options)
        if name in ("to", "cpu"):
            return self._to(*arguments, **({"device": "cpu"} if name == "cpu" else options))
        places = _places((arguments, options))
        if name in ("numpy", "__array__") and True in places:
            raise TypeError("A tensor on the GPU cannot be read as a numpy array.")
        if (device := options.get("device")) is not None:
            result = function(*arguments, **options | {"device": "cpu"})
            return _moved(result, torch.device(device).type == "cuda")
        if name in ("__getitem__", "__setitem__"):
            self._check_indexing(*arguments)
        elif len(places) > 1 and name not in MAY_MIX:
            raise RuntimeError(f"{name} got tensors on two devices.")
        result = function(*arguments, **options)
        return _mark(result) if (is_there(arguments[0]) if name == "copy_" else True in places) else result

    def _attribute(self, getter, tensor):
        if not is_there(tensor):
            return getter(tensor)
        return {"device": GPU, "is_cuda": True}.get(getter.__self__.__name__) or _mark(getter(tensor))

    def _to(self, tensor, *arguments, **options):
        like = arguments[0] if arguments and isinstance(arguments[0], torch.Tensor) else None
        device, dtype, *_ = torch._C._nn._parse_to(*arguments, **options)
        to_gpu = is_there(like) if like is not None else device.type == "cuda" if device else is_there(tensor)
        return _moved(tensor.to(dtype=dtype or tensor.dtype), to_gpu)

    def _check_indexing(self, tensor, index, value=None):
        if True in _places(index) and not is_there(tensor):
            raise RuntimeError("A tensor on the CPU is indexed by one on the GPU.")
        if _arrays(index) and _places(value) - {is_there(tensor)}:
            raise RuntimeError("Values from another device are put at an index.")
