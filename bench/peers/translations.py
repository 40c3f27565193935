"""What the other libraries run for each row. Unless one is given here, it is NumPy's first spelling."""

from peers.expressions import EXPRESSIONS


def for_rows(names: str, expression: str) -> dict[str, str]:
    return dict.fromkeys(names.split(), expression)


SCATTERS = "scatter_add_bins scatter_add_large scatter_add_rows"

# `np` is ndengine, whose arrays have the array API's few methods.
NDENGINE = {
    **for_rows("sum_small sum_cached sum_large", "np.sum(a)"),
    **for_rows("sum_axis0 sum_nx3_axis0", "np.sum(a, axis=0)"),
    **for_rows("sum_axis1 sum_middle sum_nx3_axis1", "np.sum(a, axis=1)"),
    **for_rows(SCATTERS, "(np.scatter_add(t := np.asarray(a, copy=True), b, c), t)[1]"),
    **for_rows("cumulative_sum cumulative_axis0", "np.cumulative_sum(a, axis=0)"),
    **for_rows("softmax softmax_short", "np.softmax(a)"),
    "cast_to_int32": "np.astype(a, np.int32)",
    "sigmoid": "np.sigmoid(a)",
    "max": "np.max(a)",
    "argmax_axis1": "np.argmax(a, axis=1)",
    "var_axis1": "np.var(a, axis=1)",
    "squared_error": "np.mean((a - b) ** 2)",
    "normalize_rows": "a / np.sqrt(np.sum(a * a, axis=1, keepdims=True))",
    "concat": "np.concat((a, b), axis=1)",
    "argsort": "np.argsort(a)",
    "top_k": "np.top_k(a, 10).values",
    "layer_norm": "np.layer_norm(a, b, c)",
    "random_uniform": "np.random.uniform(a.shape, seed=1, dtype=np.float32)",
    "random_normal": "np.random.normal(a.shape, seed=1, dtype=np.float32)",
}

# `np` is jax.numpy. The key is an argument, or the draws would be folded into a constant.
JAX = {
    **for_rows(SCATTERS, "a.at[b].add(c)"),
    **for_rows("softmax softmax_short", "jax.nn.softmax(a)"),
    "sigmoid": "jax.nn.sigmoid(a)",
    "top_k": "jax.lax.top_k(a, 10)[0]",
    "random_uniform": "jax.random.uniform(key, a.shape, np.float32)",
    "random_normal": "jax.random.normal(key, a.shape, np.float32)",
}

# `np` is mxnet.np. An empty text is a row that it has no operator for.
MXNET = {
    **for_rows(SCATTERS, ""),
    **for_rows("softmax softmax_short", "npx.softmax(a)"),
    **for_rows("take_rows take_elements", "np.take(a, b, 0, mode='clip')"),
    **for_rows("matmul_256 matmul_1024 matmul_skinny matmul_vector", "np.dot(a, b)"),
    "matmul_transposed": "np.dot(a.T, b)",
    "matmul_batched": "npx.batch_dot(a, b)",
    "floor_divide": "",
    "sigmoid": "npx.sigmoid(a)",
    "top_k": "npx.topk(a, k=10, ret_typ='value')",
    "layer_norm": "npx.layer_norm(a, b, c)",
    "random_uniform": "np.random.uniform(size=a.shape)",
    "random_normal": "np.random.normal(size=a.shape)",
}


def translate(row: str, own: dict[str, str]) -> list[str]:
    text = own.get(row, EXPRESSIONS[row].numpy[0])
    return [text] if text else []
