"""What NumPy and PyTorch run for each row of rows.c, on its operands a, b and c.

Where a peer has several ordinary spellings, it is timed on the one that proves fastest. NumPy's first spelling, on
float64 operands, is also the reference.
"""

from collections.abc import Callable
from statistics import NormalDist
from typing import NamedTuple


class Spellings(NamedTuple):
    numpy: list[str]
    torch: list[str]
    numpy_tolerance: float = 0.0  # where NumPy is less accurate than the row allows
    quantile: Callable[[float], float] | None = None  # of a random row, which is judged by its distribution


def both(expression: str) -> Spellings:
    return Spellings([expression], [expression])


ADD = both("a + b")
CHAIN = both("(a * b + c) * (a - b) * 0.5 + 1")
SUM = both("a.sum()")
MATMUL = both("a @ b")
TAKE = Spellings(["a[b]", "a.take(b, 0)"], ["a[b]", "a.index_select(0, b)"])
SORT = Spellings(["np.sort(a)"], ["a.sort().values"])
ADD_AT = "(np.add.at(t := a.copy(), b, c), t)[1]"
SCATTER_ADD = Spellings(
    [ADD_AT, "a + np.bincount(b, c, len(a)).astype(a.dtype)"], ["a.index_add(0, b, c)", "a.scatter_add(0, b, c)"]
)
SOFTMAX = Spellings(["(e := np.exp(a - a.max(1, keepdims=True))) / e.sum(1, keepdims=True)"], ["a.softmax(1)"])
LAYER_NORM = Spellings(
    ["(d := a - a.mean(1, keepdims=True)) / np.sqrt((d * d).mean(1, keepdims=True) + 1e-5) * b + c"],
    ["torch.nn.functional.layer_norm(a, b.shape, b, c)"],
)

EXPRESSIONS = {
    "add_tiny": ADD,
    "add_small": ADD,
    "add_cached": ADD,
    "add_int32": ADD,
    "add_large": ADD,
    "add_float64": ADD,
    "multiply_scalar": both("a * 2.5"),
    "broadcast_row": ADD,
    "broadcast_column": both("a / b"),
    "broadcast_nx3": ADD,
    "outer_difference": both("a[:, None] - b"),
    "add_transposed": both("a.T + b"),
    "slice_stepped": both("a[0::2] + a[1::2]"),
    "slice_shifted": both("a[:, 1:] - a[:, :-1]"),
    "stencil": both("(a[:-2, 1:-1] + a[2:, 1:-1] + a[1:-1, :-2] + a[1:-1, 2:]) * 0.25"),
    "where": Spellings(["np.where(a > 0, a, b)"], ["torch.where(a > 0, a, b)"]),
    "cast_to_int32": Spellings(["a.astype(np.int32)"], ["a.to(torch.int32)"]),
    "floor_divide": both("a // 7"),
    "chain_cached": CHAIN,
    "chain_large": CHAIN,
    "exp": Spellings(["np.exp(a)"], ["a.exp()"]),
    "log": Spellings(["np.log(a)"], ["a.log()"]),
    "tanh": Spellings(["np.tanh(a)"], ["a.tanh()"]),
    "sin": Spellings(["np.sin(a)"], ["a.sin()"]),
    "sigmoid": Spellings(["1 / (1 + np.exp(-a))"], ["a.sigmoid()"]),
    "sum_small": Spellings(["a.sum()", "np.add.reduce(a)"], ["a.sum()"]),
    "sum_cached": SUM,
    "sum_large": SUM,
    "sum_axis0": both("a.sum(0)"),
    "sum_axis1": both("a.sum(1)"),
    "sum_middle": both("a.sum(1)"),
    # NumPy adds down a column one by one, in float32.
    "sum_nx3_axis0": Spellings(["a.sum(0)", "np.einsum('ij->j', a)"], ["a.sum(0)"], numpy_tolerance=1e-3),
    "sum_nx3_axis1": Spellings(
        ["a.sum(1)", "np.einsum('ij->i', a)", "a[:, 0] + a[:, 1] + a[:, 2]"],
        ["a.sum(1)", "a[:, 0] + a[:, 1] + a[:, 2]"],
    ),
    "max": Spellings(["a.max()"], ["a.max()", "a.amax()"]),
    "argmax_axis1": Spellings(["a.argmax(1)"], ["a.argmax(1)", "a.max(1).indices"]),
    "var_axis1": Spellings(["a.var(1)"], ["a.var(1, correction=0)"]),
    "squared_error": Spellings(
        ["((a - b) ** 2).mean()", "(d := a - b) @ d / len(a)"],
        ["((a - b) ** 2).mean()", "torch.nn.functional.mse_loss(a, b)"],
    ),
    "normalize_rows": Spellings(
        ["a / np.sqrt((a * a).sum(1, keepdims=True))", "a / np.sqrt(np.einsum('ij,ij->i', a, a))[:, None]"],
        ["a / (a * a).sum(1, keepdim=True).sqrt()", "a / a.norm(dim=1, keepdim=True)"],
    ),
    "take_rows": TAKE,
    "take_elements": Spellings(TAKE.numpy, [*TAKE.torch, "a.take(b)", "a.gather(0, b)"]),
    "scatter_add_bins": SCATTER_ADD,
    "scatter_add_large": SCATTER_ADD,
    "scatter_add_rows": Spellings([ADD_AT], ["a.index_add(0, b, c)", "a.scatter_add(0, b[:, None].expand_as(c), c)"]),
    "concat": Spellings(["np.concatenate((a, b), 1)"], ["torch.cat((a, b), 1)"]),
    "sort": SORT,
    "sort_rows": SORT,
    # No two elements are equal, so the peers need not be stable.
    "argsort": both("a.argsort()"),
    "top_k": Spellings(["np.sort(np.partition(a, -10)[:, -10:])[:, ::-1]"], ["a.topk(10).values"]),
    "cumulative_sum": both("a.cumsum(0)"),
    "cumulative_axis0": both("a.cumsum(0)"),
    "softmax": SOFTMAX,
    "softmax_short": SOFTMAX,
    "softmax_large": SOFTMAX,
    "layer_norm": LAYER_NORM,
    "layer_norm_large": LAYER_NORM,
    "random_uniform": Spellings(
        ["np.random.default_rng(1).random(a.shape, np.float32)"], ["torch.rand_like(a)"], quantile=lambda share: share
    ),
    "random_normal": Spellings(
        ["np.random.default_rng(1).standard_normal(a.shape, np.float32)"],
        ["torch.randn_like(a)"],
        quantile=NormalDist().inv_cdf,
    ),
    "matmul_256": MATMUL,
    "matmul_1024": MATMUL,
    "matmul_transposed": both("a.T @ b"),
    "matmul_skinny": MATMUL,
    "matmul_vector": MATMUL,
    "matmul_batched": Spellings(["a @ b"], ["a @ b", "a.bmm(b)"]),
    "spectrum_large": Spellings(["abs(np.fft.rfft(a))"], ["torch.fft.rfft(a).abs()"]),
    "solve_1024": Spellings(
        ["np.linalg.solve(a + np.eye(len(a), dtype=a.dtype) * len(a), b)"],
        ["torch.linalg.solve(a + torch.eye(len(a), device=a.device) * len(a), b)"],
    ),
    "svdvals_tiny": Spellings(["np.linalg.svdvals(a)"], ["torch.linalg.svdvals(a)"]),
    "matmul_4096": MATMUL,
    "complex_product": Spellings(
        ["(a.view(f'c{2 * a.itemsize}') * b.view(f'c{2 * b.itemsize}')).view(a.dtype)"],
        ["torch.view_as_real(torch.view_as_complex(a) * torch.view_as_complex(b))"],
    ),
    "linear_large": Spellings(["a @ b.T + c"], ["torch.nn.functional.linear(a, b, c)"]),
    "conv_large": Spellings(
        ["b[..., 0] @ a[..., :-2] + b[..., 1] @ a[..., 1:-1] + b[..., 2] @ a[..., 2:]"],
        ["torch.nn.functional.conv1d(a, b)"],
    ),
    "attention_large": Spellings(
        ["(e := np.exp(a @ b.swapaxes(1, 2) / 8)) / e.sum(2, keepdims=True) @ c"],
        ["torch.nn.functional.scaled_dot_product_attention(a[None], b[None], c[None])[0]"],
    ),
    "queue_add": ADD,
}
