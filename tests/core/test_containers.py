"""A container's limits, read from made-up control groups."""

import os

import psutil
import pytest

import trigrad
from trigrad.core.support import cgroups
from trigrad.core.support.memory import available_memory, require_memory, total_memory
from trigrad.core.support.threads import available_cores

MB = 10**6


@pytest.fixture
def container(tmp_path, monkeypatch):
    """Return a function that puts this process in control groups, on a machine with 64 cores."""

    def forget():
        cgroups._limited_groups.cache_clear()
        cgroups.cpu_quotas.cache_clear()

    def enter(groups, mounts, files):
        mountinfo = ["22 1 8:1 / / rw shared:1 - ext4 /dev/sda1 rw"] + [
            f"30 22 0:26 {root} {tmp_path / folder} rw shared:9 - {kind} cgroup rw,{options}"
            for root, folder, kind, options in mounts
        ]
        for name, text in {"cgroup": groups, "mountinfo": "\n".join(mountinfo), **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    monkeypatch.setattr(cgroups, "PROCESS", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    forget()
    yield enter
    forget()


@pytest.fixture
def version_2(container):
    return lambda files: container("0::/pod/job", [("/", "v2", "cgroup2", "nsdelegate")], files)


@pytest.fixture
def version_1(container):
    """As Docker mounts it: the container's own group is the top of each folder."""
    groups = "5:cpuset:/docker/a\n4:memory:/docker/a\n2:cpu,cpuacct:/docker/a\n0::/docker/a"
    mounts = [("/docker/a", name, "cgroup", name) for name in ("cpuset", "cpu,cpuacct", "memory")]
    return lambda files: container(groups, [("/", "v2", "cgroup2", "nsdelegate"), *mounts], files)


@pytest.mark.parametrize(
    ("job", "pod", "cores"),
    [("max", "max", 64), (150_000, "max", 2), (10_000, "max", 1), ("max", 300_000, 3)],
)
def test_a_version_2_quota_limits_the_cores(version_2, job, pod, cores):
    version_2({"v2/pod/job/cpu.max": f"{job} 100000", "v2/pod/cpu.max": f"{pod} 100000"})
    assert available_cores() == cores


@pytest.mark.parametrize(("quota", "cores"), [(-1, 64), (200_000, 4), (5_000_000, 64)])
def test_a_version_1_quota_limits_the_cores(version_1, quota, cores):
    version_1({"cpu,cpuacct/cpu.cfs_quota_us": quota, "cpu,cpuacct/cpu.cfs_period_us": 50_000})
    assert available_cores() == cores


def test_version_2_memory_counts_shared_memory_as_used_and_page_cache_as_free(version_2):
    stat = f"anon {30 * MB}\nfile {60 * MB}\nshmem {10 * MB}\n"
    stat += f"inactive_file {35 * MB}\nactive_file {15 * MB}"
    pod = {"memory.max": 100 * MB, "memory.current": 90 * MB, "memory.stat": stat}
    job = {"v2/pod/job/memory.max": "max", "v2/pod/job/memory.current": MB}
    version_2(job | {f"v2/pod/{name}": text for name, text in pod.items()})

    assert (total_memory(), available_memory()) == (100 * MB, 60 * MB)
    require_memory(60 * MB, "This", "")
    with pytest.raises(trigrad.InputError, match="This would need"):
        require_memory(61 * MB, "This", "")


def test_version_1_memory_counts_the_page_cache_of_inner_groups_too(version_1):
    stat = f"inactive_file {MB}\ntotal_inactive_file {20 * MB}\ntotal_active_file {5 * MB}"
    files = {"limit_in_bytes": 100 * MB, "usage_in_bytes": 95 * MB, "stat": stat}
    version_1({f"memory/memory.{name}": text for name, text in files.items()})
    assert available_memory() == 30 * MB


def test_a_limit_above_the_machines_memory_changes_nothing(version_1):
    version_1({"memory/memory.limit_in_bytes": 2**63 - 4096, "memory/memory.usage_in_bytes": MB})
    assert available_memory() <= total_memory() == psutil.virtual_memory().total


def test_a_system_without_control_groups_has_no_limits(container):
    assert (available_cores(), total_memory()) == (64, psutil.virtual_memory().total)
