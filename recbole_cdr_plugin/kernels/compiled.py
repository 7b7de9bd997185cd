"""What the numba kernels share: compilation, threads, and a type for eight floats at once.

LLVM does not vectorise loops as short as a user's ten factors, so the kernels say it themselves.
The vector type is portable: LLVM lowers it to whatever registers the processor has.
"""

import hashlib
import operator
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_model

intrinsic: Any = extending.intrinsic  # its functions are called without their first parameter

LANES = 8
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_FLAGS = {"contract", "reassoc", "arcp", "nsz"}  # not "nnan": a diverged fit must stay visible
_WORK_PER_THREAD = 200_000


@cache
def _cache_folder() -> Path | None:
    """Outside the package, which pip could not remove otherwise. None if it is not writable.

    Numba sees an edit only in a kernel's own file, so the folder is named after all the kernels' files.
    """
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    home = os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    folder = Path(os.path.expanduser(home), "recbole_cdr_plugin", hashlib.sha256(sources).hexdigest()[:16])
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return folder if os.access(folder, os.W_OK) else None


def kernel(function: Callable[..., Any] | None = None, inline: bool = False) -> Any:
    """A call counts references to each array that it passes, which `inline` saves in a hot loop."""
    if function is None:
        return partial(kernel, inline=inline)
    settings: Any = numba.config
    usual, settings.CACHE_DIR = settings.CACHE_DIR, str(_cache_folder() or "")
    try:
        options: dict[str, Any] = {"nogil": True, "fastmath": _FLAGS, "error_model": "numpy"}
        options["inline"] = "always" if inline else "never"
        return numba.njit(cache=bool(settings.CACHE_DIR), **options)(function)
    finally:
        settings.CACHE_DIR = usual


def padded_width(width: int) -> int:
    return -(-width // LANES) * LANES


def even_slices(cost: np.ndarray, count: int) -> list[tuple[int, int]]:
    """The ends of `count` slices of about equal cumulative `cost`, which starts at 0."""
    cuts = np.searchsorted(cost, np.linspace(0, cost[-1], count + 1)[1:-1]).tolist()
    return list(pairwise([0, *cuts, len(cost) - 1]))


def thread_count() -> int:
    """The processes of one run share their machine's cores, unless NUMBA_NUM_THREADS is given."""
    n_processes = 1 if "NUMBA_NUM_THREADS" in os.environ else int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    return max(1, numba.config.NUMBA_NUM_THREADS // n_processes)  # type: ignore[attr-defined]


def in_threads(work: Callable[[int, int], None], cost: np.ndarray) -> None:
    """Call work(first, last) on slices of about equal cumulative `cost`, which starts at 0."""
    threads = min(thread_count(), 1 + int(cost[-1]) // _WORK_PER_THREAD)
    if threads == 1:
        return work(0, len(cost) - 1)
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(lambda ends: work(*ends), even_slices(cost, 4 * threads)))


class _Floats(types.Type):
    def __init__(self) -> None:
        super().__init__("Floats")


floats = _Floats()


@register_model(_Floats)
class _FloatsModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), _VECTOR.as_pointer())


def _call(builder: Any, name: str, result: Any, arguments: Any, flags: Any = ()) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments, fastmath=flags)


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """Eight floats from a flat position of a contiguous float32 array."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4, typ=_VECTOR)

    return floats(array, types.intp), build


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)

    return types.void(array, types.intp, floats), build


@intrinsic
def splat(_: Any, value: Any) -> Any:
    """One number in all eight lanes."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), arguments[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))

    return floats(types.float32), build


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Ask for the memory at a flat position, without waiting for it."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = builder.bitcast(_address(context, builder, signature, arguments), cgutils.voidptr_t)
        options = [ir.IntType(32)(value) for value in (0, 3, 1)]  # to read, into every cache, as data
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), [address, *options])

    return types.void(array, types.intp), build


@intrinsic
def lane_sum(_: Any, value: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        start = ir.FloatType()(-0.0)
        return _call(builder, "llvm.vector.reduce.fadd.v8f32", start.type, [start, *arguments], ["reassoc"])

    return types.float32(floats), build


@intrinsic
def root(_: Any, value: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _call(builder, "llvm.sqrt.v8f32", _VECTOR, arguments)

    return floats(floats), build


@intrinsic
def any_at_least(_: Any, left: Any, right: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = builder.bitcast(builder.fcmp_ordered(">=", *arguments), ir.IntType(LANES))
        return builder.icmp_unsigned("!=", lanes, lanes.type(0))

    return types.boolean(floats, floats), build


def _define(operation: Callable[[Any, Any], Any], instruction: str) -> None:
    @intrinsic
    def lanewise(_: Any, left: Any, right: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return getattr(builder, instruction)(*arguments, flags=["contract"])

        return floats(floats, floats), build

    @overload(operation, strict=False)
    def resolve(left: Any, right: Any) -> Any:
        return (lambda left, right: lanewise(left, right)) if left == right == floats else None


for _operation, _instruction in {
    operator.add: "fadd",
    operator.sub: "fsub",
    operator.mul: "fmul",
    operator.truediv: "fdiv",
}.items():
    _define(_operation, _instruction)
