"""Each model's target scores against the mathematics, written out pair by pair."""

from itertools import product

import numpy as np
import pytest
import torch
from joint_fixtures import estimator, histories

from recbole_cdr_plugin.joint.batches import Batch
from recbole_cdr_plugin.joint.domains import SOURCE, TARGET

# Users 1 and 2 are shared, 3 is cold, 4 and 5 have only the target.
LISTS = [[], [1, 2], [2, 3, 4], [1, 4], [], []], [[], [1], [2, 3], [], [1, 2, 4], [3, 1]]
TRAIN, N, WIDTH = histories(*LISTS, 5, 5), 5, 4
FANS = [[[u for u, items in enumerate(lists) if i in items] for i in range(N)] for lists in LISTS]
NO_TWINS, TWINS = [0, 0, 0, 0, 0], [0, 2, 0, 1, 3]
either_link = pytest.mark.parametrize("twins", [NO_TWINS, TWINS], ids=["users", "items"])


def relu(x):
    return np.maximum(x, 0)


def softmax(x):
    return np.exp(x) / np.exp(x).sum()


def in_source(item, twins):
    return twins.index(item) if item in twins else 0


def randomised(name, twins, **settings):
    """A model with large random weights, in which zero rows stay zero, and those weights."""
    model = estimator(name, TRAIN, twins, embedding_size=WIDTH, **settings)
    torch.manual_seed(0)
    model._build(TRAIN, "cpu")
    for tensor in model.network.state_dict().values():
        is_table = tensor.ndim == 2 and tensor.any()
        is_used = tensor.any(1, keepdim=True) if is_table else 1
        tensor.copy_((0.1 + 0.6 * torch.randn(tensor.shape)) * is_used)
    return model, {key: tensor.double().numpy() for key, tensor in model.network.state_dict().items()}


def check(model, score):
    users = [1, 2, 3, 4, 5] if model.network.serves_cold_users else [1, 2, 4, 5]
    pairs = np.array(list(product(users, range(1, N))))
    expected, scorer = np.array([score(*pair) for pair in pairs]), model.scorer()
    assert len(np.unique(expected.round(5))) > len(expected) / 2, "too plain to prove anything"
    for found in scorer.scores(TRAIN)[tuple(pairs.T)], scorer.predict(TRAIN, *pairs.T):
        np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-5)


@either_link
def test_conet(twins):
    model, w = randomised("CoNet", twins, mlp_hidden_size=[8, 7, 6])
    first = {
        key: [w[f"{side}.layer.{key}"] for side in ("users", "items")]
        for key in ("weights", "cross", "biases")
    }
    layers = [(np.concatenate(first["weights"], 2), np.hstack(first["cross"]), sum(first["biases"]))]
    layers += [[w[f"layers.{n}.{key}"] for key in ("weights", "cross", "biases")] for n in range(2)]

    def score(u, i):
        s = np.r_[w["users.tables.0.weight"][u], w["items.tables.0.weight"][in_source(i, twins)]]
        t = np.r_[w["users.tables.1.weight"][u], w["items.tables.1.weight"][i]]
        is_shared = bool(LISTS[SOURCE][u]) or i in twins
        for own, cross, bias in layers:
            s, t = relu(own[0] @ s + bias[0] + cross @ t), relu(own[1] @ t + bias[1] + is_shared * cross @ s)
        return (w["outputs.1.weight"] @ t + w["outputs.1.bias"]).item()

    check(model, score)
    norms = sum(np.linalg.norm(cross) for _, cross, _ in layers)
    assert model.network.penalty().item() == pytest.approx(model.config.reg_weight * norms, rel=1e-5)


@either_link
def test_dtcdr(twins):
    model, w = randomised("DTCDR", twins, mlp_hidden_size=[8, 7])
    p = {key.removeprefix("perceptrons.1."): value for key, value in w.items()}

    def score(u, i):
        user = np.max([w[f"users.tables.{d}.weight"][u] for d in (0, 1) if LISTS[d][u]], axis=0)
        numbers = enumerate([in_source(i, twins), i])
        item = np.max([w[f"items.tables.{d}.weight"][j] for d, j in numbers if j], axis=0)
        hidden = np.c_[p["of_users.weight"], p["of_items.weight"]] @ np.r_[user, item] + p["of_users.bias"]
        hidden = relu(p["layers.0.weight"] @ relu(hidden) + p["layers.0.bias"])
        return (p["output.weight"] @ hidden + p["output.bias"]).item()

    check(model, score)


@either_link
def test_bitgcf(twins):
    model, w = randomised("BiTGCF", twins, lambda_source=0.6, lambda_target=0.9)
    edges = {("users", d, u): [("items", d, i) for i in LISTS[d][u]] for d in (0, 1) for u in range(1, 6)}
    edges |= {("items", d, i): [("users", d, u) for u in FANS[d][i]] for d in (0, 1) for i in range(1, N)}
    pairs = [(("users", 0, u), ("users", 1, u)) for u in range(1, 6)]
    pairs += [(("items", 0, j), ("items", 1, i)) for j, i in enumerate(twins) if i]
    vectors = {node: w[f"{node[0]}.inputs.{node[1]}"][node[2]] for node in edges}
    joined = dict(vectors)
    for _ in range(2):
        moved = {}
        for node, near in edges.items():
            n = sum(vectors[other] / np.sqrt(len(near) * len(edges[other])) for other in near)
            moved[node] = vectors[node] + n + vectors[node] * n
        vectors = dict(moved)
        for a, b in [*pairs, *(pair[::-1] for pair in pairs)]:
            if edges[b]:
                kept, mine, theirs = (0.6, 0.9)[a[1]], len(edges[a]), len(edges[b])
                by_degree = (mine * moved[a] + theirs * moved[b]) / (mine + theirs)
                vectors[a] = (kept * moved[a] + (1 - kept) * moved[b] + by_degree) / 2
        joined = {node: np.r_[joined[node], v / (np.linalg.norm(v) or 1)] for node, v in vectors.items()}
    check(model, lambda u, i: joined["users", 1, u] @ joined["items", 1, i])


def test_clfm_and_the_loss():
    model, w = randomised("CLFM", NO_TWINS, share_embedding_size=3, alpha=0.3, reg_weight=0.1)

    def score(u, i, d=TARGET):
        user = w[f"users.{d}.weight"][u]
        return np.r_[user @ w["shared"], user @ w["own"][d]] @ w[f"items.{d}.weight"][i]

    def loss(d):
        chances = 1 / (1 + np.exp([-score(2, i, d) for i in (2, 1, 4)]))
        error = -(np.log(chances[0]) + np.log(1 - chances[1:]).mean()) / 2
        lengths = (w[f"users.{d}.weight"][2] ** 2).sum() + (w[f"items.{d}.weight"][[2, 1, 4]] ** 2).sum() / 3
        return error + 0.1 * lengths

    check(model, score)
    batches = [Batch(d, torch.tensor([[2]]), torch.tensor([[2, 1, 4]])) for d in (SOURCE, TARGET)]
    assert model.network.loss(batches).item() == pytest.approx(0.3 * loss(0) + 0.7 * loss(1), rel=1e-5)


@either_link
def test_deepapf(twins):
    model, w = randomised("DeepAPF", twins)

    def score(u, i):
        linked, partner = (i, w["partners.1.weight"][u]) if any(twins) else (u, w["partners.1.weight"][i])
        parts = [w["shared.weight"][linked], w["own.1.weight"][linked]][: 2 if LISTS[TARGET][u] else 1]
        hidden = [relu(w["attention.0.weight"] @ (part * partner) + w["attention.0.bias"]) for part in parts]
        mix = softmax(hidden @ w["attention.2.weight"][0]) @ parts
        return w["output"] @ (mix * partner)

    check(model, score)


@either_link
def test_natr(twins):
    model, w = randomised("NATR", twins)

    def score(u, i):
        if any(twins):
            own, query = w["owners.weight"][u], w["queries.weight"][i]
            read = [
                w["source.items.weight"][twins.index(j)] for j in LISTS[TARGET][u] if j in twins and j != i
            ]
        else:
            own, query = w["owners.weight"][i], w["queries.weight"][u]
            read = [w["source.users.weight"][v] for v in FANS[TARGET][i] if LISTS[SOURCE][v] and v != u]
        mapped, pooled = [w["transfer.weight"] @ vector for vector in read], np.zeros(WIDTH)
        if mapped:
            pooled = softmax([w["history_attention"] @ relu(vector * query) for vector in mapped]) @ mapped
        weights = softmax([w["domain_attention"] @ relu(vector * query) for vector in (pooled, own)])
        return weights @ [pooled, own] @ query

    check(model, score)


def test_cdrib():
    model, w = randomised("CDRIB", NO_TWINS, n_layers=3)

    def hop(vectors, neighbours, matrix):
        means = np.array([vectors[near].mean(0) if near else np.zeros(WIDTH) for near in neighbours])
        return np.maximum(means @ matrix.T, 0.1 * means @ matrix.T)

    def encoded(name, own, others):
        outputs = [w[f"{name}.inputs"]]
        for layer in (f"{name}.{layer}" for layer in ("layers.0", "layers.1", "gaussian")):
            two_hops = hop(hop(outputs[-1], others, w[f"{layer}.out.weight"]), own, w[f"{layer}.back.weight"])
            outputs.append(
                np.c_[outputs[-1], two_hops] @ w[f"{layer}.join.weight"].T + w[f"{layer}.join.bias"]
            )
        return np.c_[outputs[1], outputs[2], 0.1 * outputs[3][:, :WIDTH]], outputs[3]

    users = [encoded(f"users.{d}", LISTS[d], FANS[d])[0] for d in (0, 1)]
    items, gaussians = encoded("items.1", FANS[TARGET], LISTS[TARGET])
    check(model, lambda u, i: users[TARGET if LISTS[TARGET][u] else SOURCE][u] @ items[i])
    mean, log_spread = torch.tensor(gaussians[1:]).chunk(2, 1)
    posterior, prior = (torch.distributions.Normal(*pair) for pair in ((mean, log_spread.exp()), (0, 1)))
    divergence = torch.distributions.kl_divergence(posterior, prior).mean().item()
    assert model.network.items[TARGET]()[1].item() == pytest.approx(divergence, rel=1e-3)


@either_link
@pytest.mark.parametrize("aggregator", ["mean", "attention"])
def test_unicdr(twins, aggregator):
    model, w = randomised("UniCDR", twins, aggregator=aggregator, history_length=2)

    def part(name, u, items):
        own, history = w[f"{name}.ids.weight"][u], w["items.weight"][items]
        if not items:
            return own / 2
        logits = np.zeros(len(items))
        if aggregator == "attention":
            logits = history @ np.tanh(w[f"{name}.query.weight"] @ own + w[f"{name}.query.bias"])
        return own / 2 + w[f"{name}.map.weight"] @ (softmax(logits) @ history) / 2

    def score(u, i):
        here, there = LISTS[TARGET][u][-2:], [twins[j] or N + j for j in LISTS[SOURCE][u][-2:]]
        number = u if here else 0
        return (part("own.1", number, here) + part("shared", number, here + there)) @ w["items.weight"][i]

    check(model, score)
