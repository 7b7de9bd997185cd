"""CoNet (Hu et al., CIKM 2018): a tower for each domain, with cross connections between them."""

from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from recbole_cdr_plugin.joint.domains import BOTH, Domains, Nodes, other
from recbole_cdr_plugin.joint.network import Network
from recbole_cdr_plugin.joint.tables import own_tables


class CrossLayer(nn.Module):
    """Both towers' layers as one block matrix, on the given domain's input and the other's, if it has any."""

    def __init__(self, n_inputs: int, n_outputs: int) -> None:
        super().__init__()
        self.weights = nn.Parameter(torch.randn(2, n_outputs, n_inputs) * (2 / n_inputs) ** 0.5)
        self.cross = nn.Parameter(torch.randn(n_outputs, n_inputs) * (1 / n_inputs) ** 0.5)
        self.biases = nn.Parameter(torch.zeros(2, n_outputs))

    def forward(self, domain: int, inputs: Tensor) -> Tensor:
        here = torch.cat([self.weights[domain], self.cross], 1)
        there = torch.cat([self.cross, self.weights[other(domain)]], 1)
        biases = torch.cat([self.biases[domain], self.biases[other(domain)]])
        return functional.linear(inputs, torch.cat([here, there])[:, : inputs.shape[-1]], biases)


class FirstHalf(nn.Module):
    """The users' or the items' half of the first layer. Apart, they cost a list one sum for each pair."""

    def __init__(self, nodes: tuple[Nodes, Nodes], width: int, n_outputs: int) -> None:
        super().__init__()
        self.nodes, self.tables, self.layer = nodes, own_tables(nodes, width), CrossLayer(width, n_outputs)

    def forward(self, domain: int, numbers: Tensor) -> Tensor:
        nodes, vectors = self.nodes[domain], self.tables[domain](numbers)
        if nodes.has_twins:
            vectors = torch.cat([vectors, self.tables[other(domain)](nodes.twins[numbers])], -1)
        return self.layer(domain, vectors)


class CoNet(Network):
    def __init__(self, config: Any, domains: Domains) -> None:
        super().__init__(config, domains)
        width, sizes = config.embedding_size, config.mlp_hidden_size
        self.users = FirstHalf(domains.users, width, sizes[0])
        self.items = FirstHalf(domains.items, width, sizes[0])
        self.layers = nn.ModuleList(CrossLayer(*pair) for pair in pairwise(sizes))
        self.outputs = nn.ModuleList(nn.Linear(sizes[-1], 1) for _ in BOTH)

    def forward(self, domain: int, users: Tensor, items: Tensor) -> Tensor:
        hidden = (self.users(domain, users) + self.items(domain, items)).relu_()
        is_shared = self.domains.users[domain].twins[users] + self.domains.items[domain].twins[items] > 0
        is_heard = torch.stack([torch.ones_like(is_shared), is_shared], -1).float()
        for layer in self.layers:
            towers = hidden.unflatten(-1, (2, -1)) * is_heard[..., None]
            hidden = layer(domain, towers.flatten(-2)).relu_()
        return self.outputs[domain](hidden.chunk(2, -1)[0])[..., 0]

    def penalty(self) -> Tensor:
        first = torch.cat([self.users.layer.cross, self.items.layer.cross], 1)
        matrices: list[Any] = [first, *(layer.cross for layer in self.layers)]
        return self.config.reg_weight * sum(matrix.norm() for matrix in matrices)
