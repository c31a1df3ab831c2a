"""`selftrain prune`."""

from contextlib import nullcontext

from selftrain.core.errors import UserError
from selftrain.core.files import Digests
from selftrain.core.messages import size
from selftrain.pipeline.config.locations import RESULTS, find_config
from selftrain.pipeline.config.parsing import load_config
from selftrain.pipeline.publishing.partial import unfinished
from selftrain.pipeline.store.lock import Lock
from selftrain.pipeline.store.pruning import find_waste


def prune_store(names: list[str], *, delete: bool) -> None:
    configs = [load_config([find_config(name)]) for name in names]
    if not RESULTS.is_dir():
        raise UserError(f"{RESULTS}: no such folder here, so there is nothing to prune.")
    with Lock(RESULTS) if delete else nullcontext():
        digests = Digests(RESULTS)
        waste = find_waste(RESULTS, configs, digests)
        total = size(sum(item.share * item.path.stat().st_size for item in waste))
        for item in waste:
            print(
                item.path if item.share == 1 else f"{item.path} ({item.share:.0%} unused; the rest is kept)"
            )
        if not waste:
            print("Nothing to prune: everything in the store is in use.")
        elif delete:
            for item in waste:
                item.free()
            digests.save()
            print(f"Freed about {total}.")
        else:
            print(f"About {total} is unused. Add --yes to delete it.")
            if not names and (stopped := unfinished(RESULTS)):
                print(f"The last run did not finish {', '.join(stopped)}. Name its config to keep its parts.")
