import os
import threading
import time

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import loglin as ll
from loglin.core.system import limits, parallel
from loglin.io import blocks

LONG = 2**20


@pytest.fixture
def four_cpus(monkeypatch):
    """A machine of four processors without any limit."""
    monkeypatch.setattr(os, "cpu_count", lambda: 4)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1, 2, 3}, raising=False)
    monkeypatch.setattr(limits, "cgroup_cpus", lambda _: [])
    monkeypatch.setattr(parallel, "_MOST_THREADS", 4)
    for name in limits._THREAD_VARIABLES:
        monkeypatch.delenv(name, raising=False)
    with threadpool_limits(4):
        yield


def threads_used():
    """By tasks that start tasks of their own."""

    def inner(_):
        time.sleep(0.002)
        return threading.get_ident()

    found = parallel.each(lambda _: parallel.each(inner, range(4), LONG), range(8), LONG)
    return len(set().union(*found))


def blas_threads():
    return {lib["num_threads"] for lib in threadpool_info() if lib["user_api"] == "blas"}


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("OMP_NUM_THREADS", "1", 1),
        ("OMP_NUM_THREADS", "2,1", 2),
        ("MKL_NUM_THREADS", "3", 3),
        ("OMP_NUM_THREADS", "64", 4),
        ("OMP_NUM_THREADS", "0", 4),
        ("OMP_NUM_THREADS", "many", 4),
    ],
)
def test_the_environment_limits_threads(four_cpus, monkeypatch, name, value, expected):
    monkeypatch.setenv(name, value)
    assert threads_used() <= parallel.thread_limit() == expected


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_affinity_limits_threads():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        assert threads_used() == 1
    finally:
        os.sched_setaffinity(0, allowed)


@pytest.mark.skipif(not blas_threads(), reason="threadpoolctl cannot see this BLAS")
@pytest.mark.parametrize("limit", [1, 2])
def test_threadpoolctl_limits_threads_and_is_left_as_it_was(four_cpus, limit):
    with threadpool_limits(limit):
        with parallel.single_blas_thread():
            assert blas_threads() == {1}
            assert threads_used() <= parallel.thread_limit() == limit
        assert blas_threads() == {limit}
    assert parallel.thread_limit() == 4


@pytest.mark.parametrize("limit", [1, 3])
def test_reading_keeps_to_the_limit(four_cpus, monkeypatch, tmp_path, limit):
    path, sizes, pool = tmp_path / "wafers.parquet", [], blocks.ThreadPoolExecutor
    ll.datasets.load("wafers").to_parquet(path, row_group_size=1)
    monkeypatch.setattr(blocks, "ThreadPoolExecutor", lambda n: sizes.append(n) or pool(n))
    with threadpool_limits(limit):
        assert ll.table(path).total == 450
    assert set(sizes) == {limit}


@pytest.mark.parametrize(
    ("group", "kind", "files", "expected"),
    [
        ("0::/job", "cgroup2", {"cpu.max": "150000 100000", "job/cpu.max": "max 100000"}, [2]),
        ("3:cpu:/", "cgroup", {"cpu.cfs_quota_us": "50000", "cpu.cfs_period_us": "100000"}, [1]),
        ("3:cpu:/", "cgroup", {"cpu.cfs_quota_us": "-1", "cpu.cfs_period_us": "100000"}, []),
    ],
)
def test_a_containers_quota(tmp_path, group, kind, files, expected):
    own = {"proc/self/cgroup": group, "proc/self/mountinfo": f"3 2 0:3 / / rw - {kind} x rw"}
    for name, text in (files | own).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert limits.cgroup_cpus(str(tmp_path)) == expected
