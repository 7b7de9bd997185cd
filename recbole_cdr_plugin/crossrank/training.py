"""Fits one meta network by Adam on a sampled softmax, with the gradients written out."""

from dataclasses import fields

import numpy as np

from recbole_cdr_plugin.crossrank.examples import Examples
from recbole_cdr_plugin.crossrank.network import MetaNetwork

CODE_WIDTH = 8
HIDDEN_WIDTH = 32
BATCH = 64
MAX_EPOCHS = 60
LEARNING_RATE = 0.01
MOMENTUM, SQUARED_MOMENTUM = 0.9, 0.99
# Gaussian priors, so that they matter less as examples grow. With few, only the fixed weights are left.
PRIOR_PRECISION = 10.0
FIXED_PRIOR_PRECISION = 5.0
FIXED = ("linear", "hidden_bias", "encoder_bias")

Parameters = dict[str, np.ndarray]
# Which parameters stay at zero for each kind of weights.
FROZEN = {
    "generated": (),
    "shared": ("linear_by_code", "hidden_bias_by_code", "output_by_code"),
    "fixed": ("linear_by_code", "output", "output_by_code"),
}


def train_network(
    examples: Examples, chosen: np.ndarray, n_steps: int, weights: str, rng: np.random.Generator
) -> MetaNetwork:
    """Train on the `chosen` of some scaled examples, and average the second half of the steps."""
    parameters = _initialize(examples.user_features.shape[1], examples.features.shape[1], rng)
    means, squares, totals = ({name: np.zeros_like(p) for name, p in parameters.items()} for _ in range(3))
    labels = _balance(examples.labels)
    n_steps = min(n_steps, 2 + MAX_EPOCHS * max(len(chosen), BATCH) // BATCH)
    for step in range(1, n_steps + 1):
        batch = rng.choice(chosen, BATCH)
        inputs = examples.user_features[batch], examples.features[batch], examples.log_weights[batch]
        for name, gradient in gradients(MetaNetwork(**parameters), *inputs, labels[batch]).items():
            if name in FROZEN[weights]:
                continue
            precision = FIXED_PRIOR_PRECISION if name in FIXED else PRIOR_PRECISION
            gradient += precision / len(chosen) * parameters[name]
            parameters[name] -= _adam_step(gradient, means[name], squares[name], step)
        if step > n_steps // 2:
            for name, parameter in parameters.items():
                totals[name] += parameter
    return MetaNetwork(**{name: total / (n_steps - n_steps // 2) for name, total in totals.items()})


def gradients(
    network: MetaNetwork, users: np.ndarray, features: np.ndarray, log_weights: np.ndarray, labels: np.ndarray
) -> Parameters:
    """Of the batch's mean loss, in which each held-out item competes with all sampled ones."""
    codes, linear, biases, output = network.generate(users)
    hidden = network.hidden @ features
    hidden += biases[:, :, None]
    np.maximum(hidden, 0, out=hidden)
    scores = (linear[:, None] @ features + output[:, None] @ hidden)[:, 0]

    d_scores = _softmax_gradient(scores + log_weights, labels) / len(users)
    d_linear = (features @ d_scores[:, :, None])[:, :, 0]
    d_output = (hidden @ d_scores[:, :, None])[:, :, 0]
    d_active = (hidden > 0) * d_scores[:, None]
    d_biases = d_active.sum(axis=2) * output
    d_codes = d_linear @ network.linear_by_code.T
    d_codes += d_output @ network.output_by_code.T
    d_codes += d_biases @ network.hidden_bias_by_code.T
    d_codes *= 1 - codes**2
    return {
        "encoder": users.T @ d_codes,
        "encoder_bias": d_codes.sum(axis=0),
        "linear": d_linear.sum(axis=0),
        "linear_by_code": codes.T @ d_linear,
        "hidden": np.einsum("bh,bhf->hf", output, d_active @ features.transpose(0, 2, 1)),
        "hidden_bias": d_biases.sum(axis=0),
        "hidden_bias_by_code": codes.T @ d_biases,
        "output": d_output.sum(axis=0),
        "output_by_code": codes.T @ d_output,
    }


def _softmax_gradient(logits: np.ndarray, labels: np.ndarray) -> np.ndarray:
    lowest = -50  # further down the exponential is subnormal, and slow
    odds = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), lowest))
    sampled = odds * (labels == 0)
    total = sampled.sum(axis=1, keepdims=True)
    shares = labels / (total + odds)
    return sampled * shares.sum(axis=1, keepdims=True) - shares * total


def _balance(labels: np.ndarray) -> np.ndarray:
    """A user counts by the root of their number of held-out items, and 1 on average."""
    balanced = labels / np.sqrt(np.count_nonzero(labels, axis=1, keepdims=True), dtype=np.float32)
    return balanced / balanced.sum(axis=1).mean()


def _adam_step(gradient: np.ndarray, mean: np.ndarray, square: np.ndarray, step: int) -> np.ndarray:
    mean += (1 - MOMENTUM) * (gradient - mean)
    square += (1 - SQUARED_MOMENTUM) * (gradient**2 - square)
    spread = np.sqrt(square / (1 - SQUARED_MOMENTUM**step))
    return LEARNING_RATE / (1 - MOMENTUM**step) * mean / (spread + 1e-8)


def _initialize(n_user_features: int, n_features: int, rng: np.random.Generator) -> Parameters:
    """Every score starts at zero."""
    shapes = (
        *((n_user_features, CODE_WIDTH), CODE_WIDTH),
        *(n_features, (CODE_WIDTH, n_features)),
        *((HIDDEN_WIDTH, n_features), HIDDEN_WIDTH, (CODE_WIDTH, HIDDEN_WIDTH)),
        *(HIDDEN_WIDTH, (CODE_WIDTH, HIDDEN_WIDTH)),
    )
    parameters = {
        field.name: np.zeros(shape, np.float32) for field, shape in zip(fields(MetaNetwork), shapes)
    }
    parameters["encoder"] += rng.normal(0, 0.5 / np.sqrt(n_user_features), parameters["encoder"].shape)
    parameters["hidden"] += rng.normal(0, 1 / np.sqrt(n_features), parameters["hidden"].shape)
    return parameters
