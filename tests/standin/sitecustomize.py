"""With this folder on PYTHONPATH, every process that imports torch gets the GPUs that STANDIN describes."""

import atexit
import json
import os
import sys
from contextlib import ExitStack
from importlib.machinery import PathFinder

FOR_GOOD = ExitStack()
atexit.register(FOR_GOOD.close)


class AfterTorch:
    @staticmethod
    def find_spec(name, path=None, target=None):
        if name != "torch":
            return None
        spec = PathFinder.find_spec(name)
        execute = spec.loader.exec_module

        def execute_and_install(module):
            execute(module)
            import fake_cuda

            FOR_GOOD.enter_context(fake_cuda.cuda(**json.loads(os.environ["STANDIN"])))

        spec.loader.exec_module = execute_and_install
        return spec


sys.meta_path.insert(0, AfterTorch)
