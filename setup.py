"""Builds each package's private extension from the C++ in its `native` folders."""

import os
import shlex
import subprocess
import sysconfig
from pathlib import Path

from pybind11.setup_helpers import ParallelCompile, Pybind11Extension
from setuptools import setup

# A fused multiply-add rounds differently, so results would depend on the processor.
FLAGS = ["-fno-wrapv", "-ffp-contract=off", "-pthread", "-Wall", "-Wextra"]
FLAGS += [] if "-O" in os.environ.get("CXXFLAGS", "") else ["-O3"]
FLAGS += ["-Werror"] if os.environ.get("SHARDTUNE_STRICT_BUILD") else []

# Reading and writing doubles is the part of C++17 that compilers came to last.
NEWEST_FEATURE = """
#include <charconv>
void use(char* text, double number) { std::from_chars(text, std::to_chars(text, text + 32, number).ptr, number); }
"""


def check_tools() -> None:
    """Stop with a sentence on what is missing, rather than with pages of the compiler's errors."""
    compiler = shlex.split(os.environ.get("CXX") or sysconfig.get_config_var("CXX") or "g++")
    needed = "shardtune needs g++ 11 or later, or clang 13 or later with the library of such a g++"
    cure = "Install one and name it, as in CXX=g++-11, or install a wheel that scripts/wheel has built elsewhere."
    flags = [*shlex.split(os.environ.get("CXXFLAGS", "")), "-std=c++17", "-fsyntax-only", "-w", "-x", "c++", "-"]
    try:
        trial = subprocess.run([*compiler, *flags], input=NEWEST_FEATURE, capture_output=True, text=True, check=False)
    except OSError:
        raise SystemExit(f"error: {needed}, but {compiler[0]} cannot be run. {cure}") from None
    if trial.returncode:
        version = subprocess.run([*compiler, "--version"], capture_output=True, text=True, check=False).stdout
        name = version.partition("\n")[0] or compiler[0]
        said = next((line for line in trial.stderr.splitlines() if "error" in line), "")
        raise SystemExit(f"error: {needed}, but the compiler is {name}. {cure}\nIt says: {said[:200]}")
    if not Path(sysconfig.get_path("include"), "Python.h").exists():
        raise SystemExit("error: shardtune needs Python's headers, which are in a package such as python3-dev.")


def extension(package: str) -> Pybind11Extension:
    return Pybind11Extension(
        f"{package}._native",
        sorted(map(str, Path(package).glob("**/native/*.cpp"))),
        depends=sorted(str(header) for root in {package, "shards"} for header in Path(root).glob("**/*.h")),
        include_dirs=["."],
        cxx_std=17,
        extra_compile_args=FLAGS,
        extra_link_args=["-pthread"],
    )


check_tools()
ParallelCompile("SHARDTUNE_BUILD_JOBS", max=8).install()
setup(ext_modules=[extension(package) for package in ("shards", "mixing", "pipeline")])
