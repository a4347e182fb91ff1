"""Writing a benchmark's results into docs/performance.md."""
import os
import platform
import re

from bed import TOP
from bed.root import give_back

PAGE = f"{TOP}/docs/performance.md"


def machine():
    with open("/proc/cpuinfo") as cpus:
        model = re.search(r"model name\s*: (.*)", cpus.read())
    return (f"{model[1] if model else platform.machine()}, {os.cpu_count()} CPUs, "
            f"Linux {platform.release().split('-')[0]}, load {os.getloadavg()[0]:.1f} at the start")


def write(path, content):
    with open(path, "w") as file:
        file.write(content)
    give_back(path)


def publish(blocks):
    """Replaces what stands between <!-- NAME --> and <!-- end -->, for each name."""
    with open(PAGE) as file:
        page = file.read()
    for name, content in blocks.items():
        page, found = re.subn(f"(?s)(<!-- {name} -->\n).*?(<!-- end -->)",
                              lambda match: f"{match[1]}\n{content}\n\n{match[2]}", page)
        assert found == 1, f"{PAGE} has no place for {name}"
    write(PAGE, page)
