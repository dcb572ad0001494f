"""A stand-in for a GPU. It is the CPU, but it refuses what a GPU would refuse.

It shows that tensors are moved where they must be, and nothing about CUDA's kernels or speed.
"""

import contextlib
import weakref

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

DEVICE = torch.device("cpu", 1)
_MAY_MIX = {"copy_", "index", "index_put", "index_put_", "_index_put_impl_"}
_storages = weakref.WeakSet()  # These hold the tensors that are on the stand-in.


def is_on_device(tensor):
    return tensor.untyped_storage() in _storages


def _placed(result, is_there):
    for tensor in filter(torch.is_tensor, tree_leaves(result)):
        (_storages.add if is_there else _storages.discard)(tensor.untyped_storage())
    return result


class _RefusingMixedTensors(TorchDispatchMode):
    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        given = [*filter(torch.is_tensor, tree_leaves((args, kwargs)))]
        there, name = [*map(is_on_device, given)], operation.overloadpacket.__name__
        if name in _MAY_MIX:
            return _placed(operation(*args, **kwargs or {}), there[0])
        if any(there) and any(each.dim() and not is_on_device(each) for each in given):
            raise RuntimeError(f"{name} was given tensors on both the stand-in and the CPU")
        result = operation(*args, **kwargs or {})
        return _placed(result, True) if any(there) else result


class _MovingTensors(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if function == torch.Tensor.device.__get__ and is_on_device(args[0]):
            return DEVICE
        if function in (torch.Tensor.numpy, torch.Tensor.__array__) and is_on_device(args[0]):
            raise TypeError("a tensor on the stand-in cannot become an array")
        target = "cpu" if function is torch.Tensor.cpu else kwargs.get("device")
        if function is torch.Tensor.to:
            target = next((each for each in args if isinstance(each, str | torch.device)), target)
        result = function(*args, **kwargs)
        if target is None or is_on_device(result) == (is_there := torch.device(target) == DEVICE):
            return result
        return _Move.apply(result, is_there)


class _Move(torch.autograd.Function):
    @staticmethod
    def forward(context, tensor, is_there):
        context.was_there = not is_there
        return _placed(tensor.clone(), is_there)

    @staticmethod
    def backward(context, gradient):
        return _placed(gradient.clone(), context.was_there), None


@contextlib.contextmanager
def stand_in_device():
    with _MovingTensors(), _RefusingMixedTensors():
        yield str(DEVICE)
