"""OpenMP's threads, which torch, LightGBM and scikit-learn all use.

On macOS each of them loads its own copy of the runtime, libomp. Once LightGBM's is among them, a
second thread in any copy may crash the process: https://github.com/pytorch/pytorch/issues/191933
"""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from threadpoolctl import threadpool_info, threadpool_limits

from ehrkit.core.base.errors import EhrkitError
from ehrkit.core.base.resources import current_resources


def openmp_threads() -> int:
    """The user's limit on threads, or one where more could crash."""
    return 1 if _runtimes_clash() else current_resources().thread_count


def limited_threads() -> AbstractContextManager[object]:
    """Keep the BLAS and OpenMP within their limits inside the block."""
    return threadpool_limits({"blas": current_resources().thread_count, "openmp": openmp_threads()})


@contextmanager
def importing_lightgbm() -> Iterator[None]:
    """Stands around `import lightgbm`."""
    if sys.platform != "darwin":
        yield
        return
    # Loaded any later, torch would start with a thread for every core.
    import torch

    try:
        yield
    except OSError as error:
        if "libomp" not in str(error):
            raise
        raise EhrkitError(
            "Boosted trees need the library libomp, which macOS does not come with. Run "
            "`brew install libomp`. Without Homebrew, use torch's copy: run "
            f'`export DYLD_LIBRARY_PATH="{Path(torch.__file__).with_name("lib")}"` in this '
            "terminal. Then try again."
        ) from None
    if _runtimes_clash():
        torch.set_num_threads(1)
        threadpool_limits(1, "openmp")
        # A cap on every call, even those that take no `num_threads`. Only the C API has it.
        sys.modules["lightgbm"].basic._LIB.LGBM_SetMaxThreads(1)


def _runtimes_clash() -> bool:
    if sys.platform != "darwin" or "lightgbm" not in sys.modules:
        return False
    return sum(pool["user_api"] == "openmp" for pool in threadpool_info()) > 1
