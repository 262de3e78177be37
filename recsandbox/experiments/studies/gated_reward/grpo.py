"""A small page policy, trained by group-relative policy optimisation."""

from collections.abc import Callable

import numpy as np
import torch

from recsandbox.support.torch_utils import repeatable

GROUP, REQUESTS, CLIP, UPDATES = 8, 24, 0.2, 2

PageReward = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From requests and the candidates picked for each, to a reward for each."""


class PagePolicy(torch.nn.Module):
    """Scores each candidate from its features, and draws a page without replacement."""

    def __init__(self, features: np.ndarray, page_size: int) -> None:
        super().__init__()
        self.features, self.page_size = torch.tensor(features, dtype=torch.float32), page_size
        self.scorer = torch.nn.Sequential(
            torch.nn.Linear(features.shape[-1], 16), torch.nn.Tanh(), torch.nn.Linear(16, 1)
        )

    @torch.no_grad()
    def draw(self, requests: np.ndarray) -> torch.Tensor:
        """A page of candidates for each request."""
        scores = self.scorer(self.features[requests])[..., 0]
        return (scores - torch.empty_like(scores).exponential_().log()).topk(self.page_size).indices

    def log_chance(self, requests: np.ndarray, pages: torch.Tensor) -> torch.Tensor:
        """The log-probability of drawing each of these pages."""
        scores, total = self.scorer(self.features[requests])[..., 0], torch.zeros(len(pages))
        for pick in pages.T[..., None]:
            total = total + scores.log_softmax(dim=1).gather(1, pick)[:, 0]
            scores = scores.scatter(1, pick, -torch.inf)
        return total


def train_and_draw(
    features: np.ndarray,
    page_size: int,
    learn: np.ndarray,
    judge: np.ndarray,
    reward: PageReward,
    steps: int,
    seed: int,
) -> np.ndarray:
    """Train on the `learn` requests, and return a page for each of the `judge` ones."""
    with repeatable(seed):
        policy, rng = PagePolicy(features, page_size), np.random.default_rng(seed)
        optimiser = torch.optim.Adam(policy.parameters(), 0.02)
        for _ in range(steps):
            requests = rng.choice(learn, REQUESTS).repeat(GROUP)
            pages = policy.draw(requests)
            rewards = torch.tensor(reward(requests, pages.numpy())).view(REQUESTS, GROUP)
            advantage = (
                (rewards - rewards.mean(1, keepdim=True)) / (rewards.std(1, keepdim=True) + 1e-6)
            ).ravel()
            before = policy.log_chance(requests, pages).detach()
            for _ in range(UPDATES):
                ratio = (policy.log_chance(requests, pages) - before).exp()
                optimiser.zero_grad()
                (
                    -torch.minimum(
                        ratio * advantage, ratio.clamp(1 - CLIP, 1 + CLIP) * advantage
                    ).mean()
                ).backward()
                optimiser.step()
        return policy.draw(judge).numpy()
