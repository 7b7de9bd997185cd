"""Run code around the import of a RecBole module, so that importing the plugin stays instant."""

import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

After = Callable[[Any], None]
During = Callable[[], AbstractContextManager[None]]


class _Watcher(MetaPathFinder):
    def __init__(self) -> None:
        self.after: dict[str, list[After]] = {}
        self.during: dict[str, During] = {}

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in self.after or name in self.during else None
        if spec is None or spec.loader is None:
            return None
        execute = spec.loader.exec_module

        def execute_watched(module: ModuleType) -> None:
            with self.during.get(name, nullcontext)():
                execute(module)
            for callback in self.after.get(name, []):
                callback(module)

        spec.loader.exec_module = execute_watched  # type: ignore[method-assign]
        return spec


_watcher = _Watcher()
sys.meta_path.insert(0, _watcher)


def after_import(name: str, callback: After) -> None:
    """Call back with the module: now if it is loaded already, or else as soon as it is."""
    _watcher.after.setdefault(name, []).append(callback)
    if name in sys.modules:
        callback(sys.modules[name])


def during_import(name: str, context: During) -> None:
    _watcher.during[name] = context
