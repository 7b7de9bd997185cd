"""RecBole's own models and keys, found without importing it."""

import re
from collections.abc import Iterable
from functools import cache
from importlib.util import find_spec
from pathlib import Path


def _recbole() -> Path:
    spec = find_spec("recbole")
    assert spec and spec.origin
    return Path(spec.origin).parent


@cache
def stock_models() -> dict[str, Path]:
    """Each model's source file."""
    files = {path.stem: path for path in _recbole().glob("model/*_recommender/*.py")}
    names = {path.stem for path in _recbole().glob("properties/model/*.yaml")} | {"Pop", "Random"}
    names |= _found(r"import (\w+)", _recbole().glob("model/*/__init__.py"))
    return {name: files[name.lower()] for name in names if name.lower() in files}


@cache
def yaml_keys(pattern: str) -> set[str]:
    """The keys in those of RecBole's files of defaults that fit the pattern."""
    return _found(r"(?m)^(\w+) *:", _recbole().glob(f"properties/{pattern}.yaml"))


@cache
def yaml_list_keys() -> set[str]:
    return _found(r"(?m)^(\w+) *: *\[", _recbole().glob("properties/model/*.yaml"))


def dataset_keys() -> set[str]:
    return yaml_keys("dataset/sample") | {"encoding", "numerical_features"}


@cache
def keys_read_by(name: str, sources: tuple[Path, ...]) -> set[str]:
    """What a RecBole model with these source files, its trainer and its dataset may ask their config."""
    shared = [
        *_recbole().glob("model/*.py"),
        *_recbole().glob("data/**/*.py"),
        _recbole() / "trainer/trainer.py",
    ]
    asked = _found(r"""config\[["'](\w+)["']\]""", [*sources, *shared])
    return asked | yaml_keys("overall") | yaml_keys(f"model/{name}") | dataset_keys() | {"tail_ratio"}


def _found(pattern: str, files: Iterable[Path]) -> set[str]:
    return {name for path in files if path.is_file() for name in re.findall(pattern, path.read_text("utf-8"))}
