"""The commands. They only parse and call the library."""

import gc
import os

# We use no BLAS, and starting its threads takes time and, on a cluster, address space.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
gc.set_threshold(100_000)  # imports make many objects and no garbage
