"""What ehrkit does about OpenMP on macOS. No other system can show the crash itself."""

import ctypes
import re
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from threadpoolctl import threadpool_info, threadpool_limits

import ehrkit
from ehrkit.core.base import openmp
from ehrkit.core.base.resources import Resources, using
from ehrkit.core.learning.boosting import lightgbm
from ehrkit.core.networks.devices import running_on


def lightgbm_cap():
    cap = ctypes.c_int()
    lightgbm.basic._LIB.LGBM_GetMaxThreads(ctypes.byref(cap))
    return cap.value


@pytest.fixture
def mac(monkeypatch):
    """Has three runtimes, as pip installs them, and four threads."""
    system = SimpleNamespace(platform="darwin", modules={"lightgbm": lightgbm})
    system.runtimes = [{"user_api": "openmp"}] * 3
    monkeypatch.setattr(openmp, "sys", system)
    monkeypatch.setattr(openmp, "threadpool_info", lambda: system.runtimes)
    threads, cap = torch.get_num_threads(), lightgbm_cap()
    with using(Resources(threads=4)), threadpool_limits(4):
        yield system
    torch.set_num_threads(threads)
    lightgbm.basic._LIB.LGBM_SetMaxThreads(cap)


def test_separate_runtimes_get_one_thread_each(mac):
    with openmp.importing_lightgbm():
        pass
    assert lightgbm_cap() == torch.get_num_threads() == 1
    with openmp.limited_threads(), running_on(torch.device("cpu")):
        assert torch.get_num_threads() == 1
        pools = [pool for pool in threadpool_info() if pool["user_api"] == "openmp"]
        assert {pool["num_threads"] for pool in pools} == {1}


def test_all_threads_are_used_with_one_runtime_or_without_lightgbm(mac):
    mac.modules = {}
    assert openmp.openmp_threads() == 4
    mac.modules, mac.runtimes = {"lightgbm": lightgbm}, mac.runtimes[:1]
    assert openmp.openmp_threads() == 4


def test_a_missing_libomp_is_explained(mac):
    remedy = pytest.raises(ehrkit.EhrkitError, match="brew install libomp")
    with remedy, openmp.importing_lightgbm():
        raise OSError("dlopen(lib_lightgbm.dylib): Library not loaded: @rpath/libomp.dylib")


def test_no_module_loads_lightgbm_unguarded():
    for file in Path(ehrkit.__file__).parent.rglob("*.py"):
        assert not re.search(rb"^(import|from) lightgbm", file.read_bytes(), re.M), file
