"""What the readers of package lists share."""

from collections import Counter
from collections.abc import Sequence

from spark_updates.model.packages import InstalledPackage


def by_name(packages: Sequence[InstalledPackage]) -> dict[str, InstalledPackage]:
    """Where a package is there for two architectures, the foreign one is under `name:arch`."""
    counts = Counter(package.arch for package in packages)
    found: dict[str, InstalledPackage] = {}
    for package in sorted(packages, key=lambda package: (package.arch in ("i386", "armhf"), -counts[package.arch])):
        twin = found.get(package.name)
        found[f"{package.name}:{package.arch}" if twin and twin.arch != package.arch else package.name] = package
    return found
