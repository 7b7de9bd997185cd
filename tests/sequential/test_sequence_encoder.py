import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from recbole_cdr_plugin.core.schema import Attribute
from recbole_cdr_plugin.sequential.decoupled_attention import FUSIONS
from recbole_cdr_plugin.sequential.dropout import Dropout
from recbole_cdr_plugin.sequential.encoder import SequenceEncoder
from recbole_cdr_plugin.sequential.packing import Packing
from recbole_cdr_plugin.settings.difsr import EncoderConfig

N_ITEMS, WIDTH, N_HEADS, MAX_LENGTH = 20, 10, 2, 8
LENGTHS = torch.tensor([3, 8, 1, 5, 2, 4])
each_fusion = pytest.mark.parametrize("fusion", FUSIONS)


def make_encoder(fusion, n_attributes=2):
    """Large random weights, since a leak through the initial ones would be too faint to see."""
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    attributes = [Attribute(f"a{n}", rng.integers(5, size=(N_ITEMS, n + 1)), 5) for n in range(n_attributes)]
    config = EncoderConfig(
        n_layers=2,
        n_heads=N_HEADS,
        inner_size=12,
        attribute_hidden_size=5,
        fusion_type=fusion,
        hidden_dropout_prob=0.5,
        attn_dropout_prob=0.5,
    )
    encoder = SequenceEncoder(WIDTH, attributes, MAX_LENGTH, config)
    for parameter in encoder.layers.parameters():
        torch.nn.init.normal_(parameter, std=0.5)
    return encoder.double().eval()


def random_tokens(*shape):
    return torch.randn(*shape, WIDTH, dtype=torch.float64), torch.randint(1, N_ITEMS, shape)


def by_the_formulas(encoder, fusion, vectors, items):
    """One sequence, with a score matrix for each stream and head, fused as the docs describe."""
    hidden = encoder.input_norm(vectors)
    sides = [encoder.positions.weight[: len(items)]]
    for attribute in encoder.attributes:
        pooled = [attribute.values.weight[codes[codes > 0]].sum(0) for codes in attribute.codes[items]]
        sides.append(functional.layer_norm(torch.stack(pooled), [5]))
    future = torch.ones(len(items), len(items)).triu(1).bool()
    for layer in encoder.layers:
        attention, streams, heads = layer.attention, [hidden, *sides], []
        for head in range(N_HEADS):
            queries = [to(x).chunk(N_HEADS, 1)[head] for to, x in zip(attention.queries, streams)]
            keys = [to(x).chunk(N_HEADS, 1)[head] for to, x in zip(attention.keys, streams)]
            scores = torch.stack([query @ key.T for query, key in zip(queries, keys)], -1)
            if fusion == "concat":
                scores = scores * attention.fusion.weights[:, head]
            if fusion == "gate":
                energies = torch.cat([to(q) for to, q in zip(attention.fusion.energies, queries)], 1)
                scores = scores * len(streams) * energies.softmax(1)[:, None]
            fused = (scores.sum(-1) / (WIDTH / N_HEADS) ** 0.5).masked_fill(future, -torch.inf)
            heads.append(fused.softmax(1) @ attention.values(hidden).chunk(N_HEADS, 1)[head])
        hidden = layer.attention_norm(hidden + attention.output(torch.cat(heads, 1)))
        hidden = layer.feed_forward_norm(hidden + layer.feed_forward(hidden))
    return hidden


@each_fusion
@pytest.mark.parametrize("n_attributes", [0, 2])
def test_packed_outputs_follow_the_formulas(fusion, n_attributes):
    encoder = make_encoder(fusion, n_attributes)
    vectors, items = random_tokens(LENGTHS.sum())
    sequences = zip(vectors.split(LENGTHS.tolist()), items.split(LENGTHS.tolist()))
    expected = torch.cat([by_the_formulas(encoder, fusion, *sequence) for sequence in sequences])
    torch.testing.assert_close(encoder(vectors, items, LENGTHS), expected)


@each_fusion
def test_a_token_changes_only_itself_and_what_follows_in_its_sequence(fusion):
    encoder = make_encoder(fusion)
    vectors, items = random_tokens(LENGTHS.sum())
    assert len(Packing.of(LENGTHS).positions) < len(LENGTHS)  # some sequences share a row
    before = encoder(vectors, items, LENGTHS)
    for token, end in enumerate(LENGTHS.cumsum(0).repeat_interleave(LENGTHS)):
        other_vectors, other_items = vectors.clone(), items.clone()
        other_vectors[token], other_items[token] = torch.randn(WIDTH), items[token] % (N_ITEMS - 1) + 1
        changed = (encoder(other_vectors, other_items, LENGTHS) != before).any(1)
        assert changed.nonzero()[:, 0].tolist() == list(range(token, end))


@each_fusion
def test_one_pass_equals_prefix_by_prefix(fusion):
    encoder = make_encoder(fusion)
    vectors, items = random_tokens(len(LENGTHS), MAX_LENGTH)
    real = torch.arange(MAX_LENGTH) < LENGTHS[:, None]
    prefixes = [
        encoder.last(vectors[[row]], items[[row]], torch.tensor([end + 1]))
        for row, end in real.nonzero().tolist()
    ]
    torch.testing.assert_close(encoder(vectors[real], items[real], LENGTHS), torch.cat(prefixes))


def test_last_reads_the_newest_items_and_passes_gradients_to_them():
    encoder = make_encoder("gate")
    vectors, items = random_tokens(2, MAX_LENGTH + 3)
    outputs = encoder.last(vectors.requires_grad_(), items, torch.tensor([MAX_LENGTH + 2, 2]))
    torch.testing.assert_close(
        outputs[0], by_the_formulas(encoder, "gate", vectors[0, 2:-1], items[0, 2:-1])[-1]
    )
    outputs[:, 0].sum().backward()
    read = [row.nonzero()[:, 0].tolist() for row in vectors.grad.any(2)]
    assert read == [list(range(2, MAX_LENGTH + 2)), [0, 1]]


def test_no_histories_give_no_outputs():
    assert make_encoder("gate").last(*random_tokens(0, 3), LENGTHS[:0]).shape == (0, WIDTH)


@given(st.lists(st.integers(1, 12), min_size=1, max_size=30))
def test_packing_keeps_each_sequence_whole_and_rows_over_half_full(lengths):
    packing = Packing.of(torch.tensor(lengths))
    n_rows, width = packing.positions.shape
    assert len(packing.slots.unique()) == sum(lengths) > (n_rows - 1) * width / 2
    for slots in packing.slots.split(lengths):
        assert (slots.diff() == 1).all() and slots[0] // width == slots[-1] // width


@pytest.mark.parametrize("probability", [0.1, 0.5, 0.9])
def test_dropout_drops_its_share_and_keeps_the_mean(probability):
    torch.manual_seed(0)
    dropped = Dropout(probability)(torch.ones(50_001, 4))
    assert (dropped == 0).float().mean(0).tolist() == pytest.approx([probability] * 4, abs=0.01)
    assert dropped.unique().tolist() == pytest.approx([0, 1 / (1 - probability)], rel=1e-3)
