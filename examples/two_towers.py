"""A torch model with batch scoring, the fast path. examples/plugin.yaml runs it."""

import torch
from torch.nn import functional


class TwoTowers(torch.nn.Module):
    def __init__(self, dim=32, steps=150, seed=0):  # a `seed` argument gets the run's seed
        super().__init__()
        self.dim, self.steps, self.seed = dim, steps, seed

    def fit(self, log):
        torch.manual_seed(self.seed)
        self.user_ids = log.user_ids
        users = torch.tensor(log.user_ids.get_indexer(log.interactions.user_id))
        items = torch.tensor(log.item_ids.get_indexer(log.interactions.item_id))
        self.users = torch.nn.Parameter(0.01 * torch.randn(len(log.user_ids), self.dim))
        self.items = torch.nn.Linear(self.dim, len(log.items))
        optimiser = torch.optim.AdamW(self.parameters(), lr=0.03, weight_decay=0.3)
        for _ in range(self.steps):
            rows = torch.randint(len(users), (512,))
            optimiser.zero_grad()
            functional.cross_entropy(self.items(self.users[users[rows]]), items[rows]).backward()
            optimiser.step()

    def score(self, user_ids):
        """A row for each user, and a column for each row of log.items."""
        return self.items(self.users[self.user_ids.get_indexer(user_ids)])
