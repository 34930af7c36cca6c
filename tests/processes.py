from benchmarks.processes import *  # noqa: F403
