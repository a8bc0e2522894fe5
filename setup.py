"""Builds each package's private extension from the C++ in its `native` folders."""

import os
from pathlib import Path

from pybind11.setup_helpers import ParallelCompile, Pybind11Extension
from setuptools import setup

# A fused multiply-add rounds differently, so results would depend on the processor.
FLAGS = ["-fno-wrapv", "-ffp-contract=off", "-Wall", "-Wextra"]
FLAGS += [] if "-O" in os.environ.get("CXXFLAGS", "") else ["-O3"]
FLAGS += ["-Werror"] if os.environ.get("SHARDTUNE_STRICT_BUILD") else []


def extension(package: str) -> Pybind11Extension:
    return Pybind11Extension(
        f"{package}._native",
        sorted(map(str, Path(package).glob("**/native/*.cpp"))),
        depends=sorted(str(header) for root in {package, "shards"} for header in Path(root).glob("**/*.h")),
        include_dirs=["."],
        cxx_std=17,
        extra_compile_args=FLAGS,
    )


ParallelCompile("SHARDTUNE_BUILD_JOBS", max=8).install()
setup(ext_modules=[extension(package) for package in ("shards", "mixing", "pipeline")])
