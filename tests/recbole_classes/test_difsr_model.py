import pytest
import torch
from sequence_fixtures import ITEM_HEADER, prepare, write_shop, write_table
from torch.nn import functional

from recbole_cdr_plugin.core.errors import SettingsError
from recbole_cdr_plugin.estimators.next_item import NextItem
from recbole_cdr_plugin.sequential.decoupled_attention import FUSIONS
from recbole_cdr_plugin.sequential.sampled_losses import draw_classes, lookahead_cross_entropy


@pytest.fixture(autouse=True)
def shop(in_scratch_folder):
    write_shop()


@pytest.mark.parametrize("fusion", FUSIONS)
def test_every_parameter_learns(fusion):
    run = prepare(fusion_type=fusion, weight_decay=0.0, epochs=4)
    before = {name: parameter.clone() for name, parameter in run.model.named_parameters()}
    run.trainer.fit(run.train, saved=False)
    assert len(run.model.network.encoder.attributes) == len(run.model.network.predictors) == 3
    for name, parameter in run.model.named_parameters():
        assert (parameter - before[name]).abs().max() > 1e-3, name


def test_the_loss_is_cross_entropy_plus_weighted_attribute_losses():
    run = prepare(sampled_negatives=None, attribute_loss_weight=0.7, epochs=1)
    run.trainer.fit(run.train, saved=False)
    model, rows = run.model, run.test._dataset[:12]
    expected = functional.cross_entropy(model.full_sort_predict(rows)[:, 1:], rows["item_id"] - 1)
    for attribute, predictor in zip(run.dataset.schema.item_attributes, model.network.predictors):
        for output, item in zip(model.network(rows["item_id_list"], rows["item_length"]), rows["item_id"]):
            chances = (predictor.weight @ output + predictor.bias).sigmoid()
            values = set(attribute.codes[item]) - {0}
            for value in range(1, attribute.size) if values else []:
                expected -= (
                    0.7 * (chances[value] if value in values else 1 - chances[value]).log() / len(rows)
                )
    torch.testing.assert_close(model.calculate_loss(rows), expected)


def test_a_packed_epoch_has_the_loss_of_recboles_training_rows():
    run = prepare(sampled_negatives=None, MAX_ITEM_LIST_LENGTH=20, learning_rate=0.0, epochs=1)
    run.trainer.fit(run.train, saved=False)
    expected = run.model.calculate_loss(run.train._dataset[:]).item()
    assert run.trainer.context.curves[0]["loss"] == pytest.approx(expected, rel=1e-5)


def test_each_class_has_weight_one_on_average():
    torch.manual_seed(0)
    labels, total = torch.tensor([4, 2, 4]), torch.zeros(12)
    for _ in range(2000):
        classes, weights, places = draw_classes(labels, 12, 3)
        assert len(classes) == 5 and torch.equal(classes[places], labels)
        total[classes] += weights
    assert (total / 2000).tolist() == pytest.approx([0] + [1] * 11, abs=0.12)


def test_lookahead_shares_a_target_among_coming_items_of_the_same_sequence():
    logits = torch.randn(7, 6)
    targets = torch.tensor(
        [
            [8, 4, 2, 1, 0, 0],
            [0, 8, 4, 2, 1, 0],
            [0, 0, 4, 2, 1, 0],
            [0, 0, 0, 2, 1, 0],
            [0, 0, 0, 0, 1, 0],
            [1, 0, 0, 0, 0, 2],
            [1, 0, 0, 0, 0, 0],
        ]
    )
    expected = functional.cross_entropy(logits, targets / targets.sum(1, keepdim=True), reduction="sum")
    loss = lookahead_cross_entropy(logits, torch.tensor([0, 1, 2, 3, 4, 5, 0]), torch.tensor([5, 2]), 0.5)
    torch.testing.assert_close(loss, expected)


@pytest.mark.parametrize("temperature", [0.2, None])
def test_scores_are_cosines_or_plain_inner_products(temperature):
    run = prepare(temperature=temperature, epochs=1)
    run.trainer.fit(run.train, saved=False)
    model, rows = run.model, run.test._dataset[:]
    outputs, vectors = (
        model.network(rows["item_id_list"], rows["item_length"]),
        model.network.item_embedding.weight,
    )
    expected = outputs @ vectors.T
    if temperature:
        cosines = torch.cosine_similarity(outputs[:, None], vectors + model.network.scores.offsets / 2, dim=2)
        expected = cosines / temperature + model.network.scores.bias
    torch.testing.assert_close(model.full_sort_predict(rows), expected)


def test_a_model_rebuilt_without_the_data_gives_the_same_scores():
    run = prepare(epochs=1)
    run.trainer.fit(run.train, saved=False)
    state, rows = run.model.state_dict(), run.test._dataset[:]
    assert len({tensor.untyped_storage().data_ptr() for tensor in state.values()}) == len(state)
    estimator = NextItem(run.model.estimator.config, run.dataset.schema)
    estimator.load_state(run.model.estimator.state())
    rebuilt = estimator.network.eval()
    scores = rebuilt.encode(rows["item_id_list"], rows["item_length"]) @ rebuilt.item_vectors().T
    torch.testing.assert_close(scores, run.model.full_sort_predict(rows))
    torch.testing.assert_close(scores[range(len(rows)), rows["item_id"]], run.model.predict(rows))


@pytest.mark.parametrize(
    ("settings", "in_attention", "predicted"),
    [
        ({"attribute_attention": False}, 0, 3),
        ({"attribute_loss_weight": 0}, 3, 0),
        ({"item_attributes": []}, 0, 0),
    ],
)
def test_attribute_attention_and_predictors_switch_off(settings, in_attention, predicted):
    model = prepare(**settings).model
    assert (len(model.network.encoder.attributes), len(model.network.predictors)) == (in_attention, predicted)


def test_attributes_that_few_or_no_items_have_are_harmless():
    write_table("item", [("i1", "", "b", "", "")], ITEM_HEADER)
    run = prepare(train_batch_size=16, epochs=1)
    run.trainer.fit(run.train, saved=False)
    assert len(run.model.network.predictors) == 1
    assert run.model.full_sort_predict(run.test._dataset[:]).isfinite().all()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("fusion_type", "gated"),
        ("n_heads", 0),
        ("hidden_size", 1.5),
        ("hidden_dropout_prob", 1),
        ("attribute_loss_weight", -1),
        ("sampled_negatives", 0),
        ("MAX_ITEM_LIST_LENGTH", 0),
        ("temperature", -1),
        ("lookahead_decay", 1),
        ("attribute_attention", "maybe"),
        ("item_attributes", {"a": 3}),
        ("topk", [20, 31]),
        ("clip_grad_norm", 5),
        ("epochs", 0),
        ("warmup_ratio", 2),
        ("learner", "sgd"),
    ],
)
def test_a_bad_setting_is_named(name, value):
    with pytest.raises(SettingsError, match=name):
        prepare(**{name: value})
