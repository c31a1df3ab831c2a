"""A stand-in for "cuda" on a CPU build of torch: real values, with CUDA's rules of placement.

A storage is marked as being on the GPU. Use `with cuda():`. It does not model cuSOLVER, cuDNN,
CUDA's autocast rules or speed, and all its GPUs share one mark. Faults are worded as torch words them.
"""

import collections
import os
import warnings
import weakref
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace
from unittest import mock

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

CARD, ON_GPU, CALLS = torch.device("cuda", 0), weakref.WeakSet(), collections.Counter()
FAULTS = SimpleNamespace(op="", message="", largest=float("inf"))
ADVICE = (
    "\nCUDA kernel errors might be asynchronously reported at some other API call."
    "\nCompile with `TORCH_USE_CUDA_DSA` to enable device-side assertions.\n"
)
OLD_DRIVER = (
    "CUDA initialization: The NVIDIA driver on your system is too old (found version 12020). Please "
    "update your GPU driver by downloading and installing a new version."
)


def on_gpu(tensor):
    return type(tensor) in (Tensor, torch.nn.Parameter) and tensor.untyped_storage() in ON_GPU


def placed(tensor, gpu=True):
    if gpu and tensor.nbytes > FAULTS.largest:
        raise torch.OutOfMemoryError(f"CUDA out of memory. Tried to allocate {tensor.nbytes} bytes.")
    (ON_GPU.add if gpu else ON_GPU.discard)(tensor.untyped_storage())
    return tensor


class Devices(TorchFunctionMode):
    """Turns requests for "cuda" into marks, and reports the marks as the device."""

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), getattr(func, "__name__", "")
        if name == "__get__" and (attribute := getattr(func.__self__, "__name__", "")) in (
            "device",
            "is_cuda",
            "is_cpu",
        ):
            if on_gpu(args[0]):
                return {"device": CARD, "is_cuda": True, "is_cpu": False}[attribute]
        elif name in ("numpy", "__array__") and on_gpu(args[0]) and not kwargs.get("force"):
            raise TypeError("can't convert cuda:0 device type tensor to numpy. Use Tensor.cpu() first.")
        elif name == "pin_memory":
            if on_gpu(args[0]):
                raise RuntimeError("cannot pin a CUDA tensor")
            return args[0].clone()
        elif func in (Tensor.to, Tensor.cpu, Tensor.cuda):
            layout = {"memory_format": kwargs.pop("memory_format")} if "memory_format" in kwargs else {}
            copy = kwargs.pop("copy", False)
            device, dtype = (
                torch._C._nn._parse_to(*args[1:], **kwargs)[:2]
                if name == "to"
                else (torch.device(name), None)
            )
            gpu = on_gpu(args[0]) if device is None else device.type == "cuda"
            if args[1:] and isinstance(args[1], Tensor):
                gpu = on_gpu(args[1])
            if gpu != on_gpu(args[0]):
                CALLS["upload" if gpu else "download"] += 1
            return placed(
                args[0].to(dtype=dtype or args[0].dtype, copy=copy or gpu != on_gpu(args[0]), **layout),
                gpu,
            )
        elif (
            kwargs.get("device") is not None
            and torch.device(kwargs["device"]).type == "cuda"
            and name != "_parse_to"
        ):
            if kwargs.get("generator") is not None:
                raise RuntimeError("Expected a 'cuda' device type for generator but found 'cpu'")
            return placed(func(*args, **kwargs | {"device": "cpu"}).clone())
        return func(*args, **kwargs)


class Rules(TorchDispatchMode):
    """Refuses mixed operands as CUDA does, in the backward pass too, and marks the results."""

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        name = func.overloadpacket.__name__
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, Tensor)]
        if name in ("copy_", "set_", "_has_compatible_shallow_copy_type") or not any(map(on_gpu, tensors)):
            return func(*args, **kwargs or {})
        # CUDA takes a CPU scalar as an operand, and CPU indices into its own tensors.
        indices = args[1] if name in ("index", "index_put", "index_put_") and on_gpu(args[0]) else ()
        written = func._schema.is_mutable and isinstance(args[0], Tensor)
        for tensor in tensors:
            misplaced = not on_gpu(tensor) and not any(tensor is index for index in indices)
            if misplaced and (tensor.ndim or (written and tensor is args[0])):
                raise RuntimeError(f"Expected all tensors to be on the same device in {func}")
        if name == FAULTS.op:
            raise torch.AcceleratorError(f"CUDA error: {FAULTS.message}{ADVICE}")
        CALLS[name] += not func.is_view
        result = func(*args, **kwargs or {})
        for leaf in tree_leaves(result):
            if isinstance(leaf, Tensor):
                placed(leaf)
        return result


def _visible(count):
    """CUDA's list ends at the first invalid entry, and is empty if one is repeated."""
    listed = []
    for entry in os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(count)))).split(","):
        if not entry.isdecimal() or int(entry) >= count:
            break
        listed.append(int(entry))
    return listed if len(set(listed)) == len(listed) else []


@contextmanager
def cuda(capability=(9, 0), free=(2**30,), old_driver=False, **faults):
    """One GPU for each entry of `free`. Operation `op` fails with `message`; tensors end at `largest`."""
    autocast, gpus, current, stack = torch.autocast, _visible(len(free)), [0], ExitStack()
    modes = []

    def is_available():
        if old_driver:
            warnings.warn(OLD_DRIVER, stacklevel=2)
        elif gpus and not modes:  # they slow torch down, so a process that never asks is spared them
            modes.extend(stack.enter_context(mode) for mode in (Devices(), Rules()))
        return bool(modes)

    def init():
        if not gpus:
            raise RuntimeError("No CUDA GPUs are available")

    def index(device):
        number = device if device is None or isinstance(device, int) else torch.device(device).index
        return current[-1] if number is None or number < 0 else number

    @contextmanager
    def chosen(device):
        current.append(index(device))
        try:
            yield
        finally:
            current.pop()

    facts = {
        "is_available": is_available,
        "init": init,
        "device_count": lambda: len(gpus),
        "device": chosen,
        "is_current_stream_capturing": lambda: False,
        "get_device_name": lambda device=None: f"stand-in {gpus[index(device)]}",
        "get_device_properties": lambda device=None: SimpleNamespace(uuid=gpus[index(device)]),
        "get_device_capability": lambda device=None: tuple(capability),
        "is_bf16_supported": lambda including_emulation=True: tuple(capability) >= (8, 0),
        "mem_get_info": lambda device=None: (free[gpus[index(device)]], 2**30),
        "memory_reserved": lambda device=None: 0,
        "memory_allocated": lambda device=None: 0,
        "get_rng_state": lambda device: torch.get_rng_state(),
        "set_rng_state": lambda state, device: None,
        "manual_seed": lambda seed: None,
    }
    with stack:
        stack.enter_context(mock.patch.multiple(torch.cuda, **facts))
        stack.enter_context(mock.patch.object(torch.version, "cuda", "13.0"))
        stack.enter_context(mock.patch.object(torch, "autocast", lambda kind, **how: autocast("cpu", **how)))
        stack.enter_context(mock.patch.dict(vars(FAULTS), faults))
        yield CALLS
