"""Picks the few lines of a changelog that could matter for GPU work.

A kernel commit names its subsystem before a colon. Going by a list of wanted subsystems leaves out other vendors'
hardware without having to know them all; keywords alone find "power" in every sound card.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from spark_updates.model.changelog import Entry
from spark_updates.model.record import Struct

MOST_HIGHLIGHTS = 20
_MOST_PER_TOPIC = 5
_LINE_CHARACTERS = 240


class _Topic(Struct, frozen=True):
    name: str
    weight: int
    subsystems: str  # matched against all that comes before the last colon
    words: str  # searched in a line that names no subsystem
    architecture: str | None = None


_TOPICS = (
    _Topic("nvidia", 6, r"nvidia.*|vfio/nvgrace.*", r"nvidia|nvlink|\bgrace\b|gb10|\bdgx\b|gpudirect|\bcuda\b"),
    _Topic(
        "power",
        4,
        r"(cpufreq|cpuidle)([/:] ?(cppc\w*|schedutil|governors?|menu|teo|core|acpi))*|cppc\w*"
        r"|acpi: (cppc|processor|thermal).*|thermal[/:] ?(core|gov\w*)|powercap|pm: (em|qos)",
        r"cpufreq|cpuidle|cppc|throttl|thermal|power (management|limit|cap|sav|state|consum)|\bclocks\b|suspend",
    ),
    _Topic("power", 4, r"(cpufreq[/:] ?)?(intel|amd)[_-](pstate|idle)", r"[_-]pstate", "amd64"),
    _Topic(
        "memory",
        3,
        r"mm([/:,] ?(huge\w*|thp|khugepaged|page_alloc|vmscan|compaction|migrate\w*|gup|mmap|mempolicy|numa\w*|cma"
        r"|hmm|readahead|filemap|mglru|memcg|memcontrol|swap\w*|memory|mlock|mmu_notifier))*|hugetlb\w*|kho|numa",
        r"huge ?(page|tlb)|\bthp\b|\bnuma\b|\bmalloc\b|tcache|page cache|\bmem(cpy|move|set)\b|\bkho\b|memlock"
        r"|(video|unified|gpu) memory",
    ),
    _Topic("scheduler", 3, r"sched([/:] ?(core|fair|eevdf|numa|topology|cpufreq|idle))*", r"scheduler|preempt|futex"),
    _Topic("iommu", 3, r"iommu([/:] ?(dma|sva|iova|core))?|dma-(mapping|direct|buf)|swiotlb", r"iommu|swiotlb"),
    _Topic("iommu", 4, r"iommu/(arm-smmu-v3|io-pgtable-arm|tegra241-cmdqv)\S*|acpi[/:] ?iort", r"\bsmmu", "arm64"),
    _Topic("iommu", 3, r"iommu/(vt-d|amd)", r"\bvt-d\b", "amd64"),
    _Topic("pcie", 3, r"pci(/(aspm|pm|p2pdma|ats|acs|aer|dpc|bwctrl|msi|doe))?", r"\bpcie\b|\baspm\b"),
    _Topic(
        "rdma",
        3,
        r"(rdma|ib)/(core|mlx5|umem|uverbs|cma?)|net/mlx5e?(: .*)?|mlx5",
        r"\brdma\b|mlx5|connectx|\broce\b|\bnccl\b|infiniband",
    ),
    _Topic("processor", 3, r"arm64([/:] ?(mm|tlb|errata|cpufeature|topology|hugetlb))*", r"neoverse|\bsve\b", "arm64"),
    _Topic("processor", 3, r"x86/(mm|bugs|cpu|tsc|microcode)(/\w+)?", r"microcode|\bavx", "amd64"),
    _Topic("containers", 3, r"cgroup(/cpuset)?", r"\bcdi\b|\bcgroup|ulimit|nofile|\bgpus?\b"),
)
_SPEED = re.compile(
    r"performance(?! (counter|monitor))|slow(down|er|ness)|throughput|latency|bandwidth|optimi[sz]|speed ?up|\bfaster"
)
_TROUBLE = re.compile(r"regression|\bstalls?\b|lockup|\bhangs?\b|livelock|infinite loop|by default|\boom\b")
_REVERT = re.compile(r"\brevert")
_TIDYING = re.compile(
    r"typo|comment|unused|kernel-doc|rename|clean ?up|refactor|warning|debugfs"
    r"|\bleak|helper|build|config_|unnecessary|redundant"
)
_NOISE = re.compile(
    r"tracker|packaging|selftest|kselftest|kunit|\btests?\b|\btst-|documentation|\bdocs?:|dt-bindings|\bdts\b|debian[./]"
    r"|stable (patchset|release|update)|new upstream|^cve-[\d-]+$|^(main|master) version|\bkvm\b|\bxen\b"
    r"|^perf |\bhid:|quirk for|\bstubs\b"
)
_OTHER_HARDWARE = re.compile(
    r"amdgpu|amdkfd|radeon|\brocm|drm/|i915|nouveau|alsa|asoc|\bhda\b|audio|wi-?fi|bluetooth|s390|powerpc|\bppc|power\d"
    r"|risc-?v|\bmips|loong|sparc|parisc|\barmhf|qcom|qualcomm|rockchip|renesas|\bimx|exynos|samsung|apple|broadcom"
    r"|hisi|raspberry|thinkpad|lenovo|\bdell\b|\bhp\b|laptop|touchpad|camera|\busb|thunderbolt|tegra(?!241|264)|\bhurd"
)
_ONLY_FOR = {
    "arm64": re.compile(r"arm64|aarch64|\barm\b"),
    "amd64": re.compile(r"x86|amd64|i[36]86|\bintel|\bamd\b|\bzen ?\d|\bepp\b|\brapids\b|lake\b"),
}
_BULLET = re.compile(r"\s*+[*+-]\s++")
_TAGS = re.compile(r'(?:revert |"|ubuntu: |sauce: |nvidia: (?=sauce|vr)|vr: |\[config\]:? |security update: )*+')
_SUBSYSTEM = re.compile(r"(?:[\w/,.-]{1,40}+(?: [\w/-]{1,20}+)?: ){1,4}")
_BUG_NUMBERS = re.compile(r" ?\((?:LP|Closes): [^()]{0,200}\)")
_CVE = re.compile(r"CVE-\s{0,20}(\d{4})-\s{0,20}(\d{4,7})(?!\d)")


def find_cves(entries: Sequence[Entry]) -> tuple[str, ...]:
    """A wrapped line can break one at a hyphen."""
    found = (f"CVE-{year}-{number}" for entry in entries for year, number in _CVE.findall(entry.text))
    return tuple(dict.fromkeys(found))


def find_highlights(entries: Sequence[Entry], architecture: str | None, *, kernel: bool) -> tuple[str, ...]:
    lines = dict.fromkeys(line for entry in entries for line in _bullets(entry.text))
    topics = [
        (topic, re.compile(topic.subsystems), re.compile(topic.words))
        for topic in _TOPICS
        if architecture is None or topic.architecture in (None, architecture)
    ]
    scored = [(*found, line) for line in lines if (found := _score(line.lower(), topics, architecture, kernel))]
    taken: Counter[str] = Counter()
    chosen = []
    for _, topic, line in sorted(scored, key=lambda item: -item[0]):
        taken[topic] += 1
        if taken[topic] <= (2 * _MOST_PER_TOPIC if topic == "nvidia" else _MOST_PER_TOPIC):
            chosen.append(line)
    return tuple(chosen[:MOST_HIGHLIGHTS])


def says_almost_nothing(entries: Sequence[Entry]) -> bool:
    """Whether it announces upstream work and describes little or none of it."""
    lines = [line.lower() for entry in entries for line in _bullets(entry.text)]
    announcing = re.compile(r"new upstream|upstream release|^(?:main|master) version|^(?:bump|update|release)\b")
    return len(lines) <= 3 * len(entries) and (not lines or any(announcing.search(line) for line in lines))


def _bullets(text: str) -> Iterator[str]:
    parts: list[str] = []
    for line in [*text.split("\n"), ""]:
        bullet = _BULLET.match(line)
        is_section = line.lstrip().startswith("[ ")
        if parts and (bullet or is_section or not line.strip()):
            yield _BUG_NUMBERS.sub("", " ".join(parts))[:_LINE_CHARACTERS]
            parts = []
        if line.strip() and not is_section:
            parts.append(line[bullet.end() if bullet else 0 :].strip())


def _score(
    line: str, topics: Sequence[tuple[_Topic, re.Pattern[str], re.Pattern[str]]], architecture: str | None, kernel: bool
) -> tuple[int, str] | None:
    """None for a line that does not matter; else its score and topic."""
    text = _TAGS.sub("", line, count=1)
    prefix = _SUBSYSTEM.match(text) if kernel else None
    if prefix:
        wanted = (topic for topic, subsystems, _ in topics if subsystems.fullmatch(prefix[0][:-2]))
        topic = _TOPICS[0] if "nvidia" in line or "grace cpu" in line else next(wanted, None)
    else:
        # In the driver's own log every line is about NVIDIA.
        topic = next((topic for topic, _, words in topics[0 if kernel else 1 :] if words.search(line)), None)
    speed, revert = bool(_SPEED.search(line)), bool(_REVERT.search(line))
    if topic is None and (prefix or not (speed or (not kernel and (revert or "regression" in line)))):
        return None
    ours = bool(architecture in _ONLY_FOR and _ONLY_FOR[architecture or ""].search(line))
    theirs = architecture is not None and not ours and any(names.search(line) for names in _ONLY_FOR.values())
    if theirs or _NOISE.search(line) or (topic is not _TOPICS[0] and _OTHER_HARDWARE.search(line)):
        return None
    bonus = 4 * speed + 2 * revert + 2 * bool(_TROUBLE.search(line)) + ours - 2 * bool(_TIDYING.search(line))
    return (topic.weight + bonus, topic.name) if topic else (bonus, "speed")
