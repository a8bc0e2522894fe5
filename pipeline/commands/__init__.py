"""The commands. They only parse and call the library."""

import os

# We use no BLAS, and starting its threads takes time and, on a cluster, address space.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
