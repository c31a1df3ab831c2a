"""For `benchmarks.host`: "cuda" is the host's memory, and a launch sleeps while a GPU would work."""

import os
import sys
import time
from collections.abc import Callable
from contextlib import nullcontext
from importlib.machinery import PathFinder
from typing import Any

FLOPS = 1e13 / float(os.environ["STUB_SLOWDOWN"])
ITERATIONS = 400


def stub_torch(torch: Any) -> None:
    def on_host(call: Callable[..., Any]) -> Callable[..., Any]:
        def placed(*arguments: Any, **options: Any) -> Any:
            def host(value: Any) -> Any:
                return "cpu" if isinstance(value, str) and value == "cuda" else value

            return call(*map(host, arguments), **{name: host(value) for name, value in options.items()})

        return placed

    for owner, name in ((torch, "ones"), (torch, "zeros"), (torch, "empty"), (torch.Tensor, "to")):
        setattr(owner, name, on_host(getattr(owner, name)))
    answers = {"is_available": True, "get_device_name": "stub", "get_device_capability": (9, 0)}
    answers |= {
        "mem_get_info": (80e9, 80e9),
        "memory_reserved": 0,
        "memory_allocated": 0,
        "device": nullcontext(),
    }
    for name, answer in answers.items():
        setattr(torch.cuda, name, lambda *_, answer=answer: answer)


class Kernel:
    def __getitem__(self, grid: tuple[int]) -> Callable[..., None]:
        return self.launch

    def launch(self, **given: Any) -> None:
        start, spans, w0 = time.time(), given["spans_ptr"], given["w0_ptr"]
        d, K = int(w0[0, 0].count_nonzero()), int(given["top_ptr"][0].count_nonzero())
        passes = min(ITERATIONS, int(given["stops_ptr"][-1]))
        flops = 2 * d * K * passes * float((2 * spans[:, 1] + 3 * spans[:, 3]).sum())
        given["kept_ptr"][:] = w0[:, None]
        given["endings_ptr"][:, 0], given["endings_ptr"][:, 1], given["changes_ptr"][:] = passes, 0, 0.5
        time.sleep(max(0, start + flops / FLOPS - time.time()))
        with open(os.environ["STUB_LAUNCHES"], "a") as log:
            print(start, time.time(), file=log)


TRAINERS = "selftrain.tasks.teacher_student.trainers"
STUBS: dict[str, Callable[[Any], None]] = {
    "torch": stub_torch,
    f"{TRAINERS}.gpu": lambda gpu: setattr(gpu, "train_runs", Kernel()),
    f"{TRAINERS}.proof": lambda proof: setattr(proof, "proven_tiling", lambda *_: (32, 4)),
}


class AfterImport:
    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> Any:
        if name not in STUBS:
            return None
        spec: Any = PathFinder.find_spec(name, path)
        execute = spec.loader.exec_module
        spec.loader.exec_module = lambda module: (execute(module), STUBS[name](module))
        return spec


sys.meta_path.insert(0, AfterImport)
