import subprocess
import sys

import pytest

from loglin.core.system.limits import cgroup_rooms


def rooms_of(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n")
    return cgroup_rooms(root)


def test_version_2_with_the_limit_on_an_ancestor(tmp_path):
    files = {
        "proc/self/cgroup": "0::/pod/job",
        "proc/self/mountinfo": "30 24 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw",
        "sys/fs/cgroup/pod/job/memory.max": "max",
        "sys/fs/cgroup/pod/job/memory.current": 100,
        "sys/fs/cgroup/pod/memory.max": 1000,
        "sys/fs/cgroup/pod/memory.current": 900,
        "sys/fs/cgroup/pod/memory.stat": "anon 350\nshmem 50\nactive_file 200\ninactive_file 300",
    }
    assert rooms_of(tmp_path, files) == [600]


def test_version_1_in_a_container_that_mounts_only_its_own_group(tmp_path):
    files = {
        "proc/self/cgroup": "5:cpu:/other\n4:memory:/docker/abc/job\n0::/",
        "proc/self/mountinfo": "3 2 0:3 /docker/abc /sys/fs/cgroup/memory ro - cgroup x rw,memory",
        "sys/fs/cgroup/memory/job/memory.limit_in_bytes": 500,
        "sys/fs/cgroup/memory/job/memory.usage_in_bytes": 100,
        "sys/fs/cgroup/memory/memory.limit_in_bytes": 1000,
        "sys/fs/cgroup/memory/memory.usage_in_bytes": 900,
        "sys/fs/cgroup/memory/memory.stat": "inactive_file 1\ntotal_inactive_file 70",
    }
    assert rooms_of(tmp_path, files) == [400, 170]


def test_without_control_groups_there_is_no_limit(tmp_path):
    assert cgroup_rooms(tmp_path) == []


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces these limits.")
@pytest.mark.parametrize(("limit", "field"), [("RLIMIT_AS", "vms"), ("RLIMIT_DATA", "data")])
def test_the_limit_of_the_process_less_what_it_uses(limit, field):
    code = f"""
import resource, numpy, psutil
from loglin.core.system.memory import has_room
held = numpy.empty(2**26)
limit = psutil.Process().memory_info().{field} + 2**29
resource.setrlimit(resource.{limit}, (limit, limit))
print(has_room(2**25), has_room(2**26 + 2**20))"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "True False\n"
