"""The sizes that the GPU kernel can hold on the chip. Imports neither NumPy nor torch."""

LARGEST = {"d": 128, "K": 32}


def beyond_gpu_kernel(d: int, K: int) -> str:
    """Why the GPU kernel cannot take this size, or "" if it can."""
    for name, size in (("d", d), ("K", K)):
        if size > LARGEST[name]:
            return f"{name} = {size} is above the GPU kernel's limit of {LARGEST[name]}"
    return ""
