"""Settings, planning, the store and cubes. Knows a task only through `selftrain.core.task`."""
