"""Things that have a version, and the order of versions."""

import re
from functools import cache

from spark_updates.knowledge.engines import engine_named, engine_spellings
from spark_updates.model.component import Category
from spark_updates.model.record import Struct
from spark_updates.readers.note_words import FRAMEWORKS


class Thing(Struct, frozen=True):
    category: Category | None  # None for what has versions but is never the suspect by itself: Ubuntu, Python
    name: str

    @property
    def key(self) -> str | None:
        """In `Run.software`."""
        has_key = self.category in (Category.ENGINE, Category.CUDA, Category.DRIVER, Category.KERNEL)
        return "image" if self is IMAGE else str(self.category) if has_key else None

    def spelled(self, version: str) -> str:
        """As `Run.software` has it."""
        return version if self in (DRIVER, KERNEL, CUDA, IMAGE, SOME_ENGINE) else f"{self.name} {version}"


DRIVER = Thing(Category.DRIVER, Category.DRIVER.usual_name)
KERNEL = Thing(Category.KERNEL, "kernel")
CUDA = Thing(Category.CUDA, "CUDA")
ROCM = Thing(Category.CUDA, "ROCm")
IMAGE = Thing(Category.ENGINE, "engine image")
SOME_ENGINE = Thing(Category.ENGINE, "engine")
BY_KEY = {thing.key: thing for thing in (DRIVER, KERNEL, CUDA, IMAGE, SOME_ENGINE)}

_NAMED = {
    r"(?:nvidia[ -])?(?:gpu |graphics |display |video )?drivers?|nvidia-open|nvidia(?= \d{3}\b)": DRIVER,
    r"linux[ -]image|(?:linux |upstream |mainline |hwe )?kernels?|linux(?= \d\.\d)": KERNEL,
    r"cuda(?: ?toolkit| runtime)?(?! graph| backend| kernel| core)": CUDA,
    r"cudnn": Thing(Category.CUDA, "cuDNN"),
    r"rocm": ROCM,
    r"nccl(?!-tests)": Thing(Category.CUDA, "NCCL"),
    r"mesa|radv": Thing(Category.DRIVER, "Mesa"),
    r"amdgpu|adrenalin": Thing(Category.DRIVER, "AMD driver"),
    r"(?:linux-)?firmware|v?bios|uefi": Thing(Category.FIRMWARE, "firmware"),
    r"g?libc6?": Thing(Category.LIBC, "libc6"),
    r"container[ -]toolkit|containerd|runc": Thing(Category.CONTAINER, Category.CONTAINER.usual_name),
    r"comfy ?ui": Thing(Category.ENGINE, "ComfyUI"),
    r"(?:py)?torch": Thing(Category.ENGINE, "torch"),
    r"ort(?= ?\d\.)": Thing(Category.ENGINE, "onnxruntime"),
    r"trt(?= ?\d{1,2}\.)": Thing(Category.ENGINE, "tensorrt"),
    r"tf(?= ?\d\.)": Thing(Category.ENGINE, "tensorflow"),
    r"ubuntu|debian|fedora|centos|rhel|windows|macos|dgx os|wsl2?|jetpack|proxmox": Thing(None, "OS"),
    r"python|gcc|clang|cmake|docker|sm|arch|pcie|compute capability": Thing(None, "tool"),
}
_SHAPES = (
    (re.compile(r"[3-9]\d\d\.\d{2,3}(?:\.\d\d)?(?!\d)"), DRIVER),
    (re.compile(r"[3-7]\.\d{1,2}\.\d{1,3}-(?:\d|arch)"), KERNEL),
    (re.compile(r"b\d{3,5}$"), Thing(Category.ENGINE, "llama.cpp")),
)
_MAJORS = {DRIVER: range(300, 1000), KERNEL: range(3, 10), CUDA: range(7, 20), ROCM: range(1, 20)}
_NUMBERED = re.compile(r"[bvr]?(\d{1,9}(?:[.-]\d{1,9}){0,5})(?:$|[ .+_-]|(?:rc|a|b|dev|post)\d{0,9}\b)")
_EARLY = re.compile(r"rc|dev|alpha|beta")
_COMMIT = re.compile(r"[0-9a-f]{7,40}")


def thing_pattern() -> str:
    return "|".join((FRAMEWORKS, engine_spellings(), *_NAMED))


def thing_named(text: str, following: str = "") -> Thing:
    """`text` matches `thing_pattern`."""
    if not re.fullmatch(FRAMEWORKS, text, re.I):
        if engine := engine_named(text):
            return Thing(Category.ENGINE, engine.name)
        for pattern, thing in _compiled():
            if pattern.match(text + following):
                return thing
    return Thing(
        Category.ENGINE,
        text.lower().replace("_", "-").replace(" ", "") if "llama" not in text.lower() else text.lower(),
    )


def thing_by_shape(version: str) -> Thing | None:
    return next((thing for shape, thing in _SHAPES if shape.match(version)), None)


def may_have(thing: Thing, version: str) -> bool:
    place = rank(version)
    return thing not in _MAJORS or (place is not None and place[0] == 0 and place[1] in _MAJORS[thing])


def rank(version: str) -> tuple[float, ...] | None:
    """Releases come before the main branch, and that before a pull request. A commit's hash has no place."""
    text = version.lower()
    if text.startswith(("pr", "branch")):
        return (2,)
    if text in ("main", "master", "nightly", "head", "latest"):
        return (1,)
    numbered = None if _COMMIT.fullmatch(text) else _NUMBERED.match(text)
    if numbered is None:
        return None
    parts = [int(part) for part in re.split(r"[.-]", numbered[1])]
    return (0, *parts, *[0] * (6 - len(parts)), -1 if _EARLY.search(text) else 0)


@cache
def _compiled() -> list[tuple[re.Pattern[str], Thing]]:
    return [(re.compile(pattern, re.I), thing) for pattern, thing in _NAMED.items()]
