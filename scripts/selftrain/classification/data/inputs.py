"""Which files a path stands for. Planning imports this module, so it loads neither NumPy nor pandas."""

import re
from pathlib import Path

IDX_IMAGES = re.compile(r"(?P<part>.*)images(?P<mark>[-._])idx3(?P<rest>[-._]ubyte)?(\.gz)?", re.IGNORECASE)


def companions(path: Path) -> list[Path]:
    """The files, other than `path` and the contents of a folder, that reading `path` opens."""
    labels = idx_labels(path) if path.is_file() else None
    return [labels] if labels else []


def idx_labels(images: Path) -> Path | None:
    """The labels file beside an IDX images file, plain or gzipped, if there is one."""
    match = IDX_IMAGES.fullmatch(images.name)
    if not match:
        return None
    name = f"{match['part']}labels{match['mark']}idx1{match['rest'] or ''}"
    return next((path for end in ("", ".gz") if (path := images.with_name(name + end)).is_file()), None)
