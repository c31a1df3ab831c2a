"""`selftrain prune`."""

from contextlib import nullcontext

from selftrain.core.errors import UserError
from selftrain.core.files import Digests
from selftrain.core.text import size
from selftrain.pipeline.config.locations import RESULTS, find_config
from selftrain.pipeline.config.parser import load_config
from selftrain.pipeline.results.manifests import PENDING
from selftrain.pipeline.store.lock import locked
from selftrain.pipeline.store.prune import find_waste, free


def prune_store(names: list[str], *, delete: bool) -> None:
    configs = [load_config([find_config(name)]) for name in names]
    if not RESULTS.is_dir():
        raise UserError(f"{RESULTS}: no such folder here, so there is nothing to prune.")
    with locked(RESULTS) if delete else nullcontext():
        digests = Digests(RESULTS)
        waste = find_waste(RESULTS, configs, digests)
        total = size(sum(item.size for item in waste))
        for item in waste:
            print(
                item.path if item.share == 1 else f"{item.path} ({item.share:.0%} unused; the rest is kept)"
            )
        if not waste:
            print("Nothing to prune: everything in the store is in use.")
        elif delete:
            free(RESULTS, waste, digests)
            print(f"Freed about {total}.")
        else:
            print(f"About {total} is unused. Add --yes to delete it.")
        for pending in sorted(RESULTS.glob(f"*/{PENDING}")):
            print(f"{pending.parent.name} is unfinished, and keeps its parts until you delete {pending}.")
