"""The optimisers beside PyTorch's."""

import ndengine as nd
import numpy as np
import pytest

METHODS = [
    ("SGD", {}),
    ("SGD", {"momentum": 0.9, "dampening": 0.3, "weight_decay": 0.1}),
    ("SGD", {"momentum": 0.8, "nesterov": True}),
    ("Adam", {}),
    ("Adam", {"betas": (0.3, 0.9), "eps": 1e-3, "weight_decay": 0.2}),
    ("AdamW", {}),
]
SHAPES = [(), (0, 3), (7, 5), (70001,)]


def host(x):
    return np.asarray(nd.astype(x, nd.float64).to_device("cpu"))


def draws(seed, shapes, dtype="float32"):
    generator = np.random.default_rng(seed)
    return [np.asarray(generator.standard_normal(shape), dtype) for shape in shapes]


def step_torch(torch, optimizer, parameters, gradients):
    for parameter, gradient in zip(parameters, gradients, strict=True):
        parameter.grad = torch.tensor(gradient) if isinstance(gradient, np.ndarray) else gradient
    optimizer.step()


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 3e-6), ("float64", 1e-12)])
@pytest.mark.parametrize(("method", "settings"), METHODS)
def test_results_are_pytorchs(torch, device, method, settings, dtype, tolerance):
    shapes = SHAPES if device == "cpu" else SHAPES[:3]
    ours = [nd.asarray(p, device=device, copy=True) for p in draws(0, shapes, dtype)]
    theirs = [torch.tensor(p) for p in draws(0, shapes, dtype)]
    optimizer = getattr(nd.optim, method)(ours, lr=0.05, **settings)
    peer = getattr(torch.optim, method)(theirs, lr=0.05, **settings)
    for step in range(1, 6):
        gradients = draws(step, shapes, dtype)
        gradients[2] = None if step in (1, 3) else gradients[2]
        optimizer.step([None if g is None else nd.asarray(g, device=device) for g in gradients])
        step_torch(torch, peer, theirs, gradients)
        optimizer.lr = peer.param_groups[0]["lr"] = 0.05 / step
    for mine, other in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(host(mine), other.numpy(), rtol=tolerance, atol=10 * tolerance)
    assert optimizer.step_count == 5


def test_scales_are_pytorchs_groups(torch):
    ours = dict(zip("ab", map(nd.asarray, draws(0, [(4,), (3,)])), strict=True))
    theirs = [torch.tensor(p) for p in draws(0, [(4,), (3,)])]
    optimizer = nd.optim.AdamW(ours, lr=0.1, weight_decay=0.5)
    optimizer.set_scales("b", lr=3, weight_decay=0)
    groups = [{"params": theirs[:1]}, {"params": theirs[1:], "lr": 0.3, "weight_decay": 0}]
    gradients = draws(1, [(4,), (3,)])
    optimizer.step({"b": gradients[1], "a": gradients[0]})
    step_torch(torch, torch.optim.AdamW(groups, lr=0.1, weight_decay=0.5), theirs, gradients)
    np.testing.assert_allclose(nd.concat(list(ours.values())), torch.cat(theirs), rtol=1e-5)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize(("method", "settings"), METHODS[::2])
def test_16_bit_weights_follow_float32_ones(device, method, settings, dtype):
    def narrow(x):
        return nd.astype(nd.asarray(x, device=device), getattr(nd, dtype))

    half = narrow(draws(0, [(1100,)])[0])
    full = nd.astype(half, nd.float32)
    optimizers = [getattr(nd.optim, method)([p], lr=1e-3, **settings) for p in (half, full)]
    for step in range(6):
        gradient = narrow(draws(step + 1, [(1100,)])[0])
        optimizers[0].step([gradient])
        optimizers[1].step([nd.astype(gradient, nd.float32)])
    np.testing.assert_array_equal(host(half), host(narrow(full)))


@pytest.mark.parametrize("cols", [3, 600])
@pytest.mark.parametrize(
    ("method", "peer", "settings"), [("SGD", "SGD", {}), ("SGD", "SGD", {"momentum": 0.9}), ("Adam", "SparseAdam", {})]
)
def test_row_sparse_gradients(torch, device, method, peer, settings, cols):
    count = 200 if device == "cpu" else 9
    (start,) = draws(0, [(150, cols)], "float64")
    ours, theirs = nd.asarray(start, device=device, copy=True), torch.tensor(start)
    optimizer = getattr(nd.optim, method)([ours], lr=0.1, **settings)
    peer = getattr(torch.optim, peer)([theirs], lr=0.1, **settings)
    for step, n in enumerate([count, 0, 5, count]):
        rows = np.random.default_rng(step).integers(0, n // 2 + 1, n)
        (values,) = draws(step, [(n, cols)], "float64")
        optimizer.step([nd.from_rows(nd.asarray(rows, device=device), nd.asarray(values, device=device), 150)])
        gradient = torch.sparse_coo_tensor(rows[None], values, (150, cols), check_invariants=True)
        step_torch(torch, peer, [theirs], [gradient])
    np.testing.assert_allclose(host(ours), theirs.numpy(), rtol=1e-10, atol=1e-12)
    np.testing.assert_array_equal(host(ours)[120:], start[120:])


@pytest.mark.parametrize("size", [0.01, 1, 1e25])
def test_clipping(torch, device, size):
    dense, values = (g * np.float32(size) for g in draws(1, [(9,), (3, 2)]))
    sparse = nd.from_rows(nd.asarray([2, 0, 2], device=device), nd.asarray(values, device=device), 4)
    ours = [nd.zeros(9, dtype=nd.float32), nd.zeros((4, 2), dtype=nd.float32, device=device)]
    optimizer = nd.optim.SGD(ours, lr=1, max_norm=0.5)
    optimizer.step([dense, sparse])
    theirs = [torch.zeros(p.shape, dtype=torch.float64) for p in ours]
    theirs[0].grad, theirs[1].grad = torch.tensor(dense).double(), torch.tensor(host(nd.to_dense(sparse)))
    assert optimizer.gradient_norm == pytest.approx(torch.nn.utils.clip_grad_norm_(theirs, 0.5).item(), rel=1e-6)
    for mine, other in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(host(mine), -other.grad.numpy(), rtol=1e-6)


def test_views_and_shared_memory_are_updated_in_place():
    memory = np.zeros(41, np.uint8)[1:].view(np.float32)
    whole = nd.zeros((3, 4), dtype=nd.float32)
    parameters = [nd.asarray(memory), whole[:, 1], whole[:, 2:].T]
    before = whole + 0
    nd.optim.SGD(parameters, lr=0.5, momentum=0.5).step([nd.ones_like(p) * (i + 1) for i, p in enumerate(parameters)])
    assert parameters[0].tolist() == [-0.5] * 10
    assert whole.tolist() == [[0, -1, -1.5, -1.5]] * 3
    assert not nd.any(before)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize(("method", "settings"), METHODS[1::2])
def test_a_resumed_run_continues_bit_for_bit(tmp_path, device, method, settings, dtype):
    def arrays(seed):
        made = [nd.asarray(x, device=device) for x in draws(seed, SHAPES[:3])]
        return {name: nd.astype(x, getattr(nd, dtype)) for name, x in zip("abc", made, strict=True)}

    first, second = arrays(0), dict(reversed(arrays(9).items()))
    optimizer = getattr(nd.optim, method)(first, lr=0.01, max_norm=2, **settings)
    optimizer.set_scales("c", lr=2)
    optimizer.step(arrays(1))
    optimizer.step({"c": arrays(2)["c"]})
    optimizer.save(tmp_path / "state")
    resumed = getattr(nd.optim, method)(second)
    resumed.load(tmp_path / "state")
    for seed in (3, 4):
        optimizer.step(arrays(seed))
        resumed.step(arrays(seed))
    assert {name: p.tolist() for name, p in first.items()} == {name: p.tolist() for name, p in second.items()}
    assert (resumed.step_count, resumed.lr) == (4, 0.01)


def test_a_wrong_state_is_refused_and_changes_nothing(tmp_path):
    path = tmp_path / "state.safetensors"
    saved = nd.optim.Adam({"a": nd.ones(2), "b": nd.ones(3)})
    saved.step([nd.ones(2), nd.ones(3)])
    saved.save(path)
    whole = path.read_bytes()

    def refuses(cause, method=nd.optim.Adam, **shapes):
        parameters = {name: nd.zeros(shape) for name, shape in (shapes or {"a": 2, "b": 3}).items()}
        optimizer = method(parameters, lr=0.5)
        with pytest.raises(ValueError, match=f"state.safetensors.*{cause}"):
            optimizer.load(path)
        assert (optimizer.step_count, optimizer.lr) == (0, 0.5)
        assert not any(nd.any(p) for p in parameters.values())

    refuses("of adam, not of adamw", nd.optim.AdamW)
    refuses(r'"parameter/b" is float64 \(3\) there, and float64 \(4\) here', a=2, b=4)
    refuses('no "parameter/c"', a=2, b=3, c=1)
    refuses('/b", which the optimiser has not', a=2)
    for at in range(8 + int.from_bytes(whole[:8], "little"), len(whole), 13):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :])
        refuses("")
    path.write_bytes(whole[:-1])
    refuses("")
    nd.save(path, {"a": nd.ones(2)})
    refuses("no optimiser's state")


def test_attached_gradients(device):
    used, branch, frozen = parameters = [nd.ones(2, device=device) for _ in range(3)]
    optimizer = nd.optim.SGD(parameters, lr=0.25)
    with pytest.raises(ValueError, match="no parameter has a gradient attached"):
        optimizer.step()
    used.attach_grad()
    branch.attach_grad()
    for takes_branch in (True, False):
        with nd.autograd.record():
            nd.sum(used * frozen + (2 * branch if takes_branch else 0)).backward()
            optimizer.step()
    assert [p.tolist() for p in parameters] == [[0.5, 0.5], [0.5, 0.5], [1, 1]]
    optimizer.zero_grad()
    optimizer.step()
    assert used.tolist() == [0.5, 0.5]


def test_a_pass_that_reaches_none_of_an_optimizers_parameters(device):
    heads = [nd.zeros(2, device=device) for _ in range(2)]
    optimizers = [nd.optim.SGD([head], lr=1) for head in heads]
    for head in heads:
        head.attach_grad()
    for task in (0, 1, 1, 1):
        with nd.autograd.record():
            nd.sum(heads[task]).backward()
        for optimizer in optimizers:
            optimizer.step()
    assert [head.tolist() for head in heads] == [[-1, -1], [-3, -3]]
    for optimizer in optimizers:
        optimizer.step()
    assert [head.tolist() for head in heads] == [[-1, -1], [-4, -4]]


@pytest.mark.parametrize("sets_it_again", [False, True])
def test_a_gradient_that_is_written_into_one_array(device, sets_it_again):
    reached, by_hand = parameters = [nd.zeros(2, device=device) for _ in range(2)]
    optimizer = nd.optim.SGD(parameters, lr=1)
    for parameter in parameters:
        parameter.attach_grad()
    by_hand.grad = buffer = nd.zeros(2, device=device)
    for batch in (1, 2, 4):
        with nd.autograd.record():
            nd.sum(reached + (by_hand if sets_it_again and batch == 1 else 0)).backward()
        buffer[...] = batch
        if sets_it_again:
            by_hand.grad = buffer
        optimizer.step()
    assert [p.tolist() for p in parameters] == [[-3, -3], [-7, -7]]


def test_training_goes_on_after_a_failed_batch(device):
    def train(batches):
        table, scale = nd.ones((4, 2), device=device), nd.ones(2, device=device)
        table.attach_grad()
        scale.attach_grad()
        optimizer = nd.optim.Adam([scale, table], lr=0.1)
        for rows in batches:
            with nd.autograd.record():
                loss = nd.sum(nd.square(nd.take(table, nd.asarray(rows, device=device), axis=0) * scale))
            loss.backward()
            if max(rows) < 4:
                optimizer.step()
            else:
                with pytest.raises(IndexError, match=r"nothing was changed.*7"):
                    optimizer.step()
        return table.tolist(), scale.tolist(), optimizer.step_count

    assert train([[0, 1], [1, 7], [1, 3]]) == train([[0, 1], [1, 3]])


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (nd.optim.SGD, TypeError, "not one array"),
        (lambda p: nd.optim.SGD([]), ValueError, "no parameters"),
        (lambda p: nd.optim.SGD([np.ones(2)]), TypeError, "expected an ndengine array"),
        (lambda p: nd.optim.SGD([p], max_norm=0), ValueError, "max_norm"),
        (lambda p: nd.optim.Adam([p], betas=(0.9, 1)), ValueError, "beta2 is 1"),
        (lambda p: nd.optim.Adam({"w": p}).step({"v": p}), KeyError, "v"),
        (lambda p: setattr(nd.optim.Adam([p]), "lr", float("nan")), ValueError, "lr is nan"),
    ],
)
def test_mistakes(call, error, text):
    with pytest.raises(error, match=text):
        call(nd.ones(2))
