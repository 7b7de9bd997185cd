"""The one place where settings decide which parts a model is made of."""

from collections.abc import Mapping, Sequence
from typing import Any

from recbole_cdr_plugin.core.schema import Attribute, Schema
from recbole_cdr_plugin.estimators.estimator import Estimator
from recbole_cdr_plugin.settings.models import ModelEntry
from recbole_cdr_plugin.settings.run import TaskConfig


def build_estimator(entry: ModelEntry, settings: Mapping[str, Any], schema: Schema) -> Estimator:
    """An estimator that is not yet fitted. torch is imported only for those that need it."""
    task = TaskConfig.of(settings)
    config = entry.config_class(task).of(settings)
    if entry.kind in ("estimator", "sequential"):
        return entry.load()(config, schema)
    # A baseline is the same under either recipe.
    recipe = _recipe(
        "tuned" if entry.kind == "baseline" else task.recipe, task.objective, config, schema, settings["seed"]
    )
    if entry.kind == "bridge":
        from recbole_cdr_plugin.estimators.bridged import Bridged

        return Bridged(config, schema, recipe, entry.load())
    return entry.load()(config, schema, recipe)


def _recipe(name: str, objective: str, config: Any, schema: Schema, seed: int) -> Any:
    from recbole_cdr_plugin.bridges import features, objectives, paper_fit
    from recbole_cdr_plugin.estimators import calibration
    from recbole_cdr_plugin.estimators.recipe import Recipe, seeded
    from recbole_cdr_plugin.factors import adam, explicit, implicit

    recipes: dict[tuple[str, str], tuple[Any, ...]] = {
        ("tuned", "rating"): (
            explicit.ExplicitALS,
            features.RatingFeatures,
            objectives.RatingFit,
            calibration.for_ratings,
            ("source", "target"),
        ),
        ("tuned", "ranking"): (
            implicit.ImplicitALS,
            features.RankingFeatures,
            objectives.RankingFit,
            calibration.for_lists,
            ("source",),
        ),
        ("paper", "rating"): (
            adam.AdamFactors,
            features.FeatureExtractor,
            paper_fit.PaperFit,
            lambda *_: {},
            (),
        ),
    }
    factor_model, extractor, bridge_fit, calibrate, standardizes = recipes[name, objective]

    def factors(stage: str, n_items: int, attributes: Sequence[Attribute]) -> Any:
        sizes, both = (schema.n_users, n_items), (schema.user_attributes, attributes)
        with seeded(seed, stage):
            sides = build_sides(
                config.base_model, sizes, config.embedding_size, factor_model.has_biases, both
            )
        return factor_model(config, *sides)

    return Recipe(
        factors, extractor, bridge_fit, calibrate, standardizes, objective == "ranking", name == "paper", seed
    )


def build_sides(
    base: str, sizes: tuple[int, int], width: int, biased: bool, attributes: Sequence[Any]
) -> list[Any]:
    """The user side and the item side. An FM with no attributes is biased MF."""
    from recbole_cdr_plugin.factors.bases import AffineSide, AttributeSide, ScaledSide, Side

    if base == "FM":
        return [
            AttributeSide(n, width, True, own) if own else Side(n, width, True)
            for n, own in zip(sizes, attributes)
        ]
    kinds = {"MF": (Side, Side), "GMF": (Side, ScaledSide), "DNN": (AffineSide, Side)}[base]
    return [kind(size, width, biased) for kind, size in zip(kinds, sizes)]
