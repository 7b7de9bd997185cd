"""CoNet (Hu et al., CIKM 2018): a tower for each domain, with cross connections between them."""

from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from recbole_cdr_plugin.joint.domains import BOTH, Domains, other
from recbole_cdr_plugin.joint.network import Network
from recbole_cdr_plugin.joint.tables import own_tables


class CrossLayer(nn.Module):
    """Both towers' layers as one block matrix, on the given domain's input followed by the other's."""

    def __init__(self, n_inputs: int, n_outputs: int) -> None:
        super().__init__()
        self.weights = nn.Parameter(torch.randn(2, n_outputs, n_inputs) * (2 / n_inputs) ** 0.5)
        self.cross = nn.Parameter(torch.randn(n_outputs, n_inputs) * (1 / n_inputs) ** 0.5)
        self.biases = nn.Parameter(torch.zeros(2, n_outputs))

    def forward(self, domain: int, inputs: Tensor) -> Tensor:
        here = torch.cat([self.weights[domain], self.cross], 1)
        there = torch.cat([self.cross, self.weights[other(domain)]], 1)
        biases = torch.cat([self.biases[domain], self.biases[other(domain)]])
        return functional.linear(inputs, torch.cat([here, there]), biases)


class CoNet(Network):
    def __init__(self, config: Any, domains: Domains) -> None:
        super().__init__(config, domains)
        width, sizes = config.embedding_size, config.mlp_hidden_size
        self.users, self.items = own_tables(domains.users, width), own_tables(domains.items, width)
        # The first layer in two halves, so that a list of all items costs a sum for each pair.
        self.of_users, self.of_items = CrossLayer(width, sizes[0]), CrossLayer(width, sizes[0])
        self.layers = nn.ModuleList(CrossLayer(*pair) for pair in pairwise(sizes))
        self.outputs = nn.ModuleList(nn.Linear(sizes[-1], 1) for _ in BOTH)

    def forward(self, domain: int, users: Tensor, items: Tensor) -> Tensor:
        user_twins = self.domains.users[domain].twins[users]
        item_twins = self.domains.items[domain].twins[items]
        user = torch.cat([self.users[domain](users), self.users[other(domain)](user_twins)], -1)
        item = torch.cat([self.items[domain](items), self.items[other(domain)](item_twins)], -1)
        hidden = (self.of_users(domain, user) + self.of_items(domain, item)).relu_()
        is_shared = user_twins + item_twins > 0
        is_heard = torch.stack([torch.ones_like(is_shared), is_shared], -1).float()
        for layer in self.layers:
            towers = hidden.unflatten(-1, (2, -1)) * is_heard[..., None]
            hidden = layer(domain, towers.flatten(-2)).relu_()
        return self.outputs[domain](hidden.chunk(2, -1)[0])[..., 0]

    def penalty(self) -> Tensor:
        first = torch.cat([self.of_users.cross, self.of_items.cross], 1)
        matrices: list[Any] = [first, *(layer.cross for layer in self.layers)]
        return self.config.reg_weight * sum(matrix.norm() for matrix in matrices)
