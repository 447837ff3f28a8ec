"""How kernels are compiled, and where the machine code is kept between runs."""

import functools
import hashlib
import logging
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs
from numba.core import caching, event
from numba.extending import register_jitable

from knowtrace.core import belief, levels, region

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels allocate nothing, so they can do without reference counting (`_nrt`), which is slow between threads.
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}


def inner(function: Function) -> Function:
    """Compile a function that only other kernels call. Leaving out its Python wrapper saves compile time."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function))


# The core's formulas stay plain Python, and are compiled wherever a kernel calls them.
for _formula in (
    belief.chance_right, belief.update, region.learn_limit_line, levels.within,
    levels.allowed_prior, levels.allowed, levels.at_level, levels.observe, levels.reweigh, levels.known_overall,
):  # fmt: skip
    register_jitable(forceinline=True, error_model="numpy", _nrt=False)(_formula)


class _QuickCache(caching.FunctionCache):  # type: ignore[misc]
    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba would first import all that it can compile, and SciPy, which takes longer than most commands do.
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL, and is cached on disk where possible."""
    compiled = numba.njit(**_OPTIONS)(function)
    if folder := _cache_folder():
        # Numba reads this setting when caching is switched on, and offers no argument for it.
        usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
        try:
            compiled._cache = _QuickCache(function)
        finally:
            numba.config.CACHE_DIR = usual
    return cast(Function, compiled)


@functools.cache
def _cache_folder() -> Path | None:
    # Numba misses a change to a callee in another file, so the folder is named after all compiled sources.
    package = Path(__file__).parents[1]
    sources = sorted([*package.glob("kernels/*.py"), *package.glob("core/*.py")])
    digest = hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()[:16]
    user = os.getuid() if hasattr(os, "getuid") else 0
    homes: tuple[Callable[[], Path], ...] = (
        lambda: Path(numba.config.CACHE_DIR or platformdirs.user_cache_dir()) / "knowtrace",
        lambda: Path(tempfile.gettempdir()) / f"knowtrace-{user}",
    )
    for find_home in homes:
        try:
            home = find_home()
            home.mkdir(mode=0o700, parents=True, exist_ok=True)
            if home.lstat().st_uid != user:  # The cache holds code: never run another user's.
                continue
            (home / digest).mkdir(exist_ok=True)
            tempfile.TemporaryFile(dir=home / digest).close()
        except OSError:
            continue
        return home / digest
    return None


class _FirstRunNotice(event.Listener):  # type: ignore[misc]
    """Says once why the first run pauses."""

    given = False

    def on_start(self, started: Any) -> None:
        if not self.given and started.data["dispatcher"].py_func.__module__.startswith("knowtrace."):
            self.given = True
            later = "later runs skip this" if _cache_folder() else "set NUMBA_CACHE_DIR to keep the result"
            logging.getLogger("knowtrace").warning("Compiling knowtrace for this machine (some seconds; %s).", later)

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _FirstRunNotice())
