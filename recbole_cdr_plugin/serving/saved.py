"""The saved model: model.safetensors and model.json. Reading it needs neither torch nor pickle."""

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save_file

from recbole_cdr_plugin.core import __version__
from recbole_cdr_plugin.core.attributes import Attribute
from recbole_cdr_plugin.core.catalogue import Catalogue, Shelf
from recbole_cdr_plugin.core.errors import SavedModelError
from recbole_cdr_plugin.core.files import replacing, write_text
from recbole_cdr_plugin.core.folder import CHECKPOINT, DESCRIPTION, WEIGHTS, run_file
from recbole_cdr_plugin.core.layout import Layout
from recbole_cdr_plugin.core.rows import Cohort, Rows
from recbole_cdr_plugin.core.vocabulary import LooseVocabulary, Vocabulary
from recbole_cdr_plugin.serving.migration import from_format_1
from recbole_cdr_plugin.serving.scales import TrainedOn

FORMAT_VERSION = 2
TRIES = 5  # each is undone only by a whole new run that ends meanwhile
ATTRIBUTE_GROUPS = ("user_attributes", "item_attributes", "source_attributes")
UNTRAINED, RATED, BY_ATTRIBUTES = range(3)  # what an item's vector rests on


@dataclass(frozen=True)
class Snapshot:
    """What is saved. Row 0 of the vectors is the fallback for an unknown user or item."""

    settings: dict[str, Any]
    layout: Layout
    users: Vocabulary
    items: Vocabulary
    catalogue: Catalogue
    known: Cohort  # every user's training rows
    user_vectors: np.ndarray
    item_vectors: np.ndarray
    user_basis: np.ndarray
    item_basis: np.ndarray
    weights: Mapping[str, np.ndarray]
    rating_range: list[float] | None = None
    source_titles: Vocabulary = field(default_factory=lambda: Vocabulary([]))
    titles: Vocabulary = field(default_factory=lambda: Vocabulary([]))
    owned: Rows | None = None  # what may not be listed for each user, if more than their training rows
    has_ratings: bool = True


def save(snapshot: Snapshot, folder: Path) -> None:
    shelves, layout = snapshot.catalogue.shelves, snapshot.layout
    arrays = {
        name: getattr(snapshot, name) for name in ("user_vectors", "item_vectors", "user_basis", "item_basis")
    }
    arrays |= {f"weights.{name}": array for name, array in snapshot.weights.items()}
    texts = {
        "users": snapshot.users,
        "items": snapshot.items,
        "source_titles": snapshot.source_titles,
        "titles": snapshot.titles,
    }
    for name, vocabulary in (texts | {f"shelf{n}": shelf.items for n, shelf in enumerate(shelves)}).items():
        arrays[f"{name}.text"], arrays[f"{name}.starts"] = vocabulary.to_arrays()
    for name, rows in (
        ("source", snapshot.known.source),
        ("target", snapshot.known.target),
        ("owned", replace(snapshot.owned or snapshot.known.target, times=None)),
    ):
        parts = {part: getattr(rows, part) for part in ("starts", "columns", "values", "times")}
        arrays |= {f"{name}.{part}": array for part, array in parts.items() if array is not None}
    for group in ATTRIBUTE_GROUPS:
        arrays |= {f"{group}.{n}": attribute.codes for n, attribute in enumerate(getattr(layout, group))}
    with replacing(folder / WEIGHTS) as partial:
        try:
            save_file({name: np.asarray(array, order="C") for name, array in arrays.items()}, partial)
        except SafetensorError as error:
            raise OSError(f"{WEIGHTS} cannot be written: {error}") from None
        partial.chmod(
            folder.parent.stat().st_mode & 0o666
        )  # safetensors makes files that only their owner reads
    description = {
        "format_version": FORMAT_VERSION,
        "written_by": __version__,
        "settings": snapshot.settings,
        "rating_range": snapshot.rating_range,
        "sources": [
            {"name": shelf.name, "has_ratings": shelf.has_ratings, "same_items": shelf.same_items}
            for shelf in shelves
        ],
        "has_ratings": snapshot.has_ratings,
        **{group: [[a.name, a.size] for a in getattr(layout, group)] for group in ATTRIBUTE_GROUPS},
        "weights_sha256": _file_digest(folder / WEIGHTS),
    }
    write_text(
        folder / DESCRIPTION, json.dumps(description | {"sha256": _digest(description)}, indent=1) + "\n"
    )


class SavedModel:
    """Reads and checks both files at once, and then needs neither."""

    def __init__(self, folder: str | Path) -> None:
        description, content = _read_whole(Path(folder).expanduser())
        self.description, self._arrays = description, load(content)
        if description["format_version"] == 1:
            from_format_1(description, self._arrays)
        self.settings: dict[str, Any] = description["settings"]
        self.users, self.items = self._vocabulary("users"), self._vocabulary("items")
        if self.settings.get("user_matching") == "loose":
            self.users = LooseVocabulary(self.users.ids)
        self.user_vectors, self.item_vectors = self._array("user_vectors"), self._array("item_vectors")
        self.user_basis, self.item_basis = self._array("user_basis"), self._array("item_basis")

    def _array(self, name: str) -> np.ndarray:
        return self._arrays[name]

    def _vocabulary(self, name: str) -> Vocabulary:
        return Vocabulary.from_arrays(self._array(f"{name}.text"), self._array(f"{name}.starts"))

    def _rows(self, name: str, n_columns: int) -> Rows:
        starts, columns, values = (self._array(f"{name}.{part}") for part in ("starts", "columns", "values"))
        return Rows(starts, columns, values, n_columns, self._arrays.get(f"{name}.times"))

    @cached_property
    def catalogue(self) -> Catalogue:
        sources = enumerate(self.description["sources"])
        return Catalogue(tuple(Shelf(items=self._vocabulary(f"shelf{n}"), **source) for n, source in sources))

    @cached_property
    def source(self) -> Rows:
        return self._rows("source", len(self.catalogue))

    @cached_property
    def target(self) -> Rows:
        return self._rows("target", len(self.items))

    @cached_property
    def owned(self) -> Rows:
        return self._rows("owned", len(self.items))

    @cached_property
    def twins(self) -> np.ndarray:
        return self.catalogue.twins_in(self.items)

    def titles(self, items: np.ndarray, kind: str = "titles") -> dict[str, np.ndarray]:
        """A column of titles, if training had any."""
        titles = self._vocabulary(kind).ids
        return {"title": titles.take(items - 1).to_numpy(zero_copy_only=False)} if len(titles) else {}

    @cached_property
    def trained_on(self) -> dict[str | None, TrainedOn]:
        """By the name of a source, and None for the target."""
        found: dict[str | None, TrainedOn] = {None: TrainedOn("the target", self.target)}
        shelves = self.catalogue.shelf_of(self.source.columns)
        for number, shelf in enumerate(self.catalogue.shelves):
            found[shelf.name] = TrainedOn(shelf.name, self.source.where(shelves == number))
        return found

    def layout(self) -> Layout:
        groups = (
            [
                Attribute(name, self._array(f"{group}.{n}"), size)
                for n, (name, size) in enumerate(self.description[group])
            ]
            for group in ATTRIBUTE_GROUPS
        )
        users, items, sources = groups
        sizes = len(self.users), len(self.items), len(self.catalogue)
        return Layout(
            *sizes,
            users,
            items,
            sources,
            self.settings["USER_ID_FIELD"],
            tuple((len(s.items), s.has_ratings) for s in self.catalogue.shelves) or ((1, False),),
        )

    def weights(self) -> dict[str, np.ndarray]:
        names = [name for name in self._arrays if name.startswith("weights.")]
        return {name.removeprefix("weights."): self._array(name) for name in names}


def _read_whole(folder: Path) -> tuple[dict[str, Any], bytes]:
    """A description and its own weights, also while a new run is taking the folder over."""
    for _ in range(TRIES):
        with suppress(FileNotFoundError):
            description, content = _read_description(folder), run_file(folder, WEIGHTS).read_bytes()
            if hashlib.sha256(content).hexdigest() == description["weights_sha256"]:
                return description, content
    raise SavedModelError(
        f"{folder / WEIGHTS} is missing, truncated or altered: its checksum is not the saved one."
    )


def _read_description(folder: Path) -> dict[str, Any]:
    path = run_file(folder, DESCRIPTION)
    if not (path.is_file() or (folder / DESCRIPTION).is_file()):
        is_stock = run_file(folder, CHECKPOINT).exists()
        reason = "RecBole's own models are not served" if is_stock else "it is no finished run of `cdr train`"
        raise SavedModelError(f"{folder} has no {DESCRIPTION}: {reason}.")
    try:
        description = json.loads(path.read_bytes())
        is_newer = description["format_version"] > FORMAT_VERSION
    except (ValueError, KeyError, TypeError):
        raise SavedModelError(f"{path} is truncated or altered: it is no model description.") from None
    if is_newer:
        raise SavedModelError(
            f"{path} has the newer format {description['format_version']}, and this version reads "
            f"{FORMAT_VERSION}. Upgrade recbole_cdr_plugin."
        )
    if description.pop("sha256", None) != _digest(description):
        raise SavedModelError(f"{path} was altered: its checksum is not the saved one.")
    return description


def _digest(description: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(description, sort_keys=True).encode()).hexdigest()


def _file_digest(path: Path) -> str:
    digest = hashlib.sha256()
    with open(path, "rb") as file:
        while block := file.read(2**22):
            digest.update(block)
    return digest.hexdigest()
