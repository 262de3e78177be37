import pytest
import torch

from recsandbox.recommenders.models.sparse_products import Dots, Pattern, Product, Smooth

DEVICES = ["cpu"] + ["cuda"] * torch.cuda.is_available()


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("seed", range(5))
def test_products_and_gradients_match_dense_ones(seed, device):
    torch.manual_seed(seed)
    rows, columns = torch.randint(2, 12, (2, 60), device=device)  # with repeats and empty rows
    rows, values = rows.sort()[0], torch.randn(60, device=device)
    pattern = Pattern.of(rows, columns, 14)
    vectors = torch.randn(14, 5, device=device, requires_grad=True)
    dense = torch.zeros(14, 14, device=device).index_put((rows, columns), values, accumulate=True)
    symmetric = (dense + dense.T).to_sparse_csr()
    graph = Pattern(symmetric.crow_indices(), symmetric.col_indices()), symmetric.values()
    once = (dense + dense.T) @ vectors
    for ours, plain in (
        (Dots.apply(pattern, vectors), (vectors[rows] * vectors[columns]).sum(dim=1)),
        (Product.apply(pattern, values, vectors), dense @ vectors),
        (Smooth.apply(*graph, vectors, 2), (vectors + once + (dense + dense.T) @ once) / 3),
    ):
        pulls = torch.randn_like(plain)
        found, wanted = (torch.autograd.grad(each, vectors, pulls) for each in (ours, plain))
        torch.testing.assert_close((ours, found), (plain, wanted), atol=1e-4, rtol=1e-4)
