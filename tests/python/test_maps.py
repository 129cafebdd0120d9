"""vmap, on each device that is present."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import adjit
import numpy as np
import pytest
from numpy.testing import assert_allclose

A = np.array([[1.0, -2.0, 3.0], [0.5, 4.0, -1.0]])
XS = np.linspace(0.1, 2, 3 * 1001).reshape(-1, 3)


@pytest.fixture(params=adjit.devices())
def device(request):
    return adjit.Device(request.param)


def test_a_map_of_a_function_and_of_its_gradient(program, layer, device):
    x = XS[:, 0]
    assert_allclose(adjit.vmap(program["cube"], device=device)(x), x**3)
    assert_allclose(adjit.vmap(layer, (None, 1), device=device)(A, XS.T), np.sin(XS) @ A.T)
    both = adjit.vmap(adjit.value_and_grad(program["power"], (0, 2)), (0, None, None), device=device)
    value, (dx, dscale) = both(x, 3, 5.0)
    assert_allclose([value, dx, dscale], [5 * x**3, 15 * x**2, x**3])
    assert_allclose(
        adjit.vmap(adjit.grad(program["dot"].declare("x[n], y[n]")), (None, 0), device=device)(A[0], XS), XS
    )


def test_the_gradient_of_a_sum_adds_up_what_is_shared(program, device):
    total = adjit.vmap(program["power"], (0, None, None), device=device).sum()
    x = XS[:, 0]
    value, (dx, dscale) = adjit.value_and_grad(total, ("x", "scale"))(x, 3, 5.0)
    assert_allclose([value, dscale], [5 * sum(x**3), sum(x**3)])
    assert_allclose(dx, 15 * x**2)


def test_a_map_has_both_products_and_a_jacobian(layer, device):
    mapped = adjit.vmap(layer, (None, 0), device=device)
    y, pullback = adjit.vjp(mapped, A, XS)
    for seed in y, np.ones_like(y):
        da, dx = pullback(seed)
        assert_allclose(da, seed.T @ np.sin(XS))
        assert_allclose(dx, seed @ A * np.cos(XS))
    assert_allclose(adjit.jvp(mapped, (A, XS), (A, None))[1], y)
    assert_allclose(adjit.jacobian(mapped.sum())(A, XS), np.eye(2)[:, :, None] * np.sin(XS).sum(axis=0))


def test_arrays_stay_on_the_device(layer, device):
    placed, mapped = device.put(XS), adjit.vmap(layer, (None, 0), device=device)
    assert_allclose(mapped(device.put(A), placed), np.sin(XS) @ A.T)
    assert_allclose(adjit.vjp(mapped, A, placed)[1](np.ones((1001, 2)))[1], A.sum(axis=0) * np.cos(XS))
    assert_allclose(pickle.loads(pickle.dumps(placed)), XS)
    with pytest.raises(TypeError, match="'x' is on a device, so it must be float64"):
        mapped(A, device.put(XS.astype(np.float32)))


class Foreign:
    def __init__(self, interface):
        self.__cuda_array_interface__ = interface


def test_another_library_s_array_is_read_where_it_is(layer, device):
    placed, mapped = device.put(XS), adjit.vmap(layer, (None, 0), device=device)
    interface = {"shape": XS.shape, "typestr": "<f8", "data": (placed.address, True), "version": 3}
    if device.target == "cpu":
        with pytest.raises(ValueError, match="'x' is on a GPU"):
            mapped(A, Foreign(interface))
        return
    assert_allclose(mapped(A, Foreign(interface)), np.sin(XS) @ A.T)
    for stream in None, 1, 2:
        with ThreadPoolExecutor(1) as new_thread:
            assert_allclose(
                new_thread.submit(mapped, A, Foreign(interface | {"stream": stream})).result(), np.sin(XS) @ A.T
            )
    with pytest.raises(ValueError, match="C-contiguous"):
        mapped(A, Foreign(interface | {"strides": (8, 8 * 1001)}))


def test_another_library_s_array_is_waited_for_once_before_it_is_read(program, device, monkeypatch):
    cube, placed, calls = adjit.vmap(program["cube"], device=device), device.put([2.0]), []
    cube(placed)
    call = adjit._library.call
    monkeypatch.setattr(adjit._library, "call", lambda name, *operands: calls.append(name) or call(name, *operands))
    like_jax = Foreign({})
    like_jax.block_until_ready = lambda: calls.append("block_until_ready")
    for owner, wait in (
        (Foreign({}), "device_wait"),
        (Foreign({"stream": 2}), "device_wait_for_stream"),
        (like_jax, "block_until_ready"),
    ):
        calls.clear()
        assert cube(type(placed)(device, placed.address, (1,), placed.dtype, owner)) == 8
        assert calls[:2] == [wait, "map_launch"]


def test_lists_no_items_and_pickles(program):
    slopes = pickle.loads(pickle.dumps(adjit.vmap(adjit.grad(program["cube"]), device="cpu:2")))
    assert list(slopes([1, 2])) == [3, 12]
    assert slopes([]).shape == (0,)
    assert list(adjit.vmap(program["power"])([2, 3], [3, 2], [1, 1])) == [8, 9]


def test_what_can_t_be_mapped_is_refused(program):
    with pytest.raises(ValueError, match=r"different numbers of items.*'n': 1"):
        adjit.vmap(program["power"])([2.0, 3.0], [3], [1.0, 1.0])
    with pytest.raises(ValueError, match=r"'n'.*put None in in_axes"):
        adjit.vmap(program["power"])([2.0], 3, [1.0])
    with pytest.raises(ValueError, match="'n' gives an array its shape"):
        adjit.vmap(program["cubes"].declare("n, x[n]"))([1, 9], [[1.0], [2.0]])
    with pytest.raises(adjit.NotDifferentiableError, match="first order"):
        adjit.vmap(adjit.grad(adjit.grad(program["cube"])))([1.0])
    with pytest.raises(adjit.DeviceError):
        adjit.vmap(program["cube"], device="cuda:99")
