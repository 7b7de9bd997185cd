"""The meta network: from a summary of a history, that user's weights over the paths.

For a user with code z = tanh(summary), and an item with path features x,

    score = (w + A z) . x  +  (v + V z) . relu(W x + b + B z)

With A, B and V at zero every user has the same weights.
"""

from dataclasses import dataclass

import numpy as np

from recbole_cdr_plugin.kernels.path_network import affine, network_scores


@dataclass(frozen=True)
class Scaler:
    """Compresses the long tails of the paths' scores, and standardizes every feature."""

    tail_scales: np.ndarray  # of the first features, which belong to pairs
    means: np.ndarray
    scales: np.ndarray  # 0 for a feature that never varied, or is not to be used
    user_means: np.ndarray
    user_scales: np.ndarray
    user_bounds: np.ndarray  # a history unlike any seen is read as the nearest one that was

    def items(self, features: np.ndarray) -> np.ndarray:
        """Scale users by features by items, in place."""
        compress(features, self.tail_scales)
        features -= self.means[:, None]
        features *= self.scales[:, None]
        return features

    def users(self, features: np.ndarray) -> np.ndarray:
        return (np.clip(features, *self.user_bounds) - self.user_means) * self.user_scales


def compress(features: np.ndarray, tail_scales: np.ndarray) -> None:
    """Linear near zero and logarithmic far from it, in place."""
    tails = features[:, : len(tail_scales)]
    tails[:] = np.copysign(np.log1p(np.abs(tails) * tail_scales[:, None]), tails)


@dataclass(frozen=True)
class MetaNetwork:
    """The parameters of the module's formula."""

    encoder: np.ndarray  # user features by code
    encoder_bias: np.ndarray
    linear: np.ndarray  # w
    linear_by_code: np.ndarray  # A
    hidden: np.ndarray  # W
    hidden_bias: np.ndarray  # b
    hidden_bias_by_code: np.ndarray  # B
    output: np.ndarray  # v
    output_by_code: np.ndarray  # V

    @classmethod
    def average(cls, members: list["MetaNetwork"]) -> "MetaNetwork":
        """One wide network whose score is the mean of the members' scores."""
        from scipy.linalg import block_diag

        def each(name: str) -> list[np.ndarray]:
            return [getattr(member, name) for member in members]

        count = len(members)
        return cls(
            encoder=np.hstack(each("encoder")),
            encoder_bias=np.hstack(each("encoder_bias")),
            linear=np.mean(each("linear"), axis=0),
            linear_by_code=np.vstack(each("linear_by_code")) / count,
            hidden=np.vstack(each("hidden")),
            hidden_bias=np.hstack(each("hidden_bias")),
            hidden_bias_by_code=block_diag(*each("hidden_bias_by_code")),
            output=np.hstack(each("output")) / count,
            output_by_code=block_diag(*each("output_by_code")) / count,
        )

    def generate(self, users: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Each user's code, linear weights, hidden biases and output weights."""
        codes = np.tanh(affine(users, self.encoder, self.encoder_bias))
        linear = affine(codes, self.linear_by_code, self.linear)
        biases = affine(codes, self.hidden_bias_by_code, self.hidden_bias)
        return codes, linear, biases, affine(codes, self.output_by_code, self.output)

    def score(self, users: np.ndarray, features: np.ndarray) -> np.ndarray:
        """Users by items, from scaled features. A score is the same to the last bit in any batch."""
        _, linear, biases, output = self.generate(users)
        return network_scores(np.ascontiguousarray(features), linear, self.hidden, biases, output)
