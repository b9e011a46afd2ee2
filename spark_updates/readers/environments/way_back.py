"""Undoing a change to an environment: in a second one beside it, so that nothing is overwritten."""

import re
import shlex
from collections.abc import Sequence

from spark_updates.model.stack import Distribution
from spark_updates.model.step import Step

UNNAMED = "its environment"  # the place of pasted output that names none
BESIDE = "-old"  # ends the name of a second environment
CONDA_TOOLS = ("conda", "mamba", "micromamba")

_MOST_PINS = 6
_SPEC = re.compile(r"[A-Za-z0-9_][\w.+!-]{0,200}", re.ASCII)  # so that none can pass for an option

_Pair = tuple[Distribution | None, Distribution | None]


def shell_path(place: str) -> str:
    if place.startswith("~/"):
        return "~/" + shlex.quote(place[2:])
    return shlex.quote(place if place.startswith(("/", ".")) else f"./{place}")


def second_environment(
    place: str, moves: Sequence[_Pair], staying: Sequence[Distribution], cuda: str
) -> tuple[Step, ...]:
    """`moves` and `staying` have what matters most first. `cuda` stands in where torch names no GPU build."""
    old, new = moves[0]
    lead = new or old
    assert lead is not None
    if not all(_SPEC.fullmatch(text) for side in (old, new) if side for text in (side.name, side.version)):
        return ()
    known = [was for was, _ in moves if was and _SPEC.fullmatch(was.name) and _SPEC.fullmatch(was.version)]
    # With its old version unknown, the release before is the best guess, and brings what suits it.
    guess = [] if old else [f"{lead.name}<{lead.version.partition('+')[0]}"]
    pinned = known[:_MOST_PINS] if old else []
    if lead.installer in CONDA_TOOLS:
        return _with_conda(lead.installer, place, guess + [_conda_spec(package) for package in pinned])
    kept = [package for package in staying[:1] if _SPEC.fullmatch(package.name) and _SPEC.fullmatch(package.version)]
    torch = next(
        (package for package in (*pinned, *(now for _, now in moves if now), *staying) if package.name == "torch"), None
    )
    specs = guess + [f"{package.name}=={package.version}" for package in (*pinned, *kept)]
    build = re.search(r"cu[0-9]{2,4}|rocm[0-9.]{1,8}", f"{torch.build} {torch.version} {cuda}") if torch else None
    return _with_pip(lead.installer == "uv", place, specs, build[0] if build else None, is_guess=bool(guess))


def _with_pip(is_uv: bool, place: str, specs: list[str], build: str | None, is_guess: bool) -> tuple[Step, ...]:
    here = '"$VIRTUAL_ENV"' if place == UNNAMED else shell_path(place)
    beside = shell_path(("~/engine" if place == UNNAMED else place) + BESIDE)
    wanted = shlex.join(specs)
    if is_uv:
        wanted += f" --torch-backend {build}" if build else ""
        create, install = f"uv venv {beside}", f"uv pip install --python {{}} {wanted}"
    else:
        wanted += f" --extra-index-url https://download.pytorch.org/whl/{build}" if build else ""
        create, install = f"python3 -m venv {beside}", f"{{}}/bin/python -m pip install {wanted}"
    which = "the release before (no record says which you had)" if is_guess else "the old version"
    return (
        Step(
            f"Install {which} beside the new one, and start the engine from there.",
            (create, install.replace("{}", beside, 1)),
        ),
        Step(
            "Keep using the second environment, or put that version into the first.", (install.replace("{}", here, 1),)
        ),
        Step("Nothing upgrades it until you do. Try a later release in a second environment first."),
    )


def _conda_spec(package: Distribution) -> str:
    return "=".join([package.name, package.version, *([package.build] if _SPEC.fullmatch(package.build) else [])])


def _with_conda(tool: str, place: str, specs: list[str]) -> tuple[Step, ...]:
    here = '"$CONDA_PREFIX"' if place == UNNAMED else shell_path(place)
    beside = shell_path(("~/engine" if place == UNNAMED else place) + BESIDE)
    wanted, pins = shlex.join(specs), f"{here}/conda-meta/pinned"
    return (
        Step(
            "Copy the environment, put the old version into the copy, and start the engine from there.",
            (f"{tool} create -y -p {beside} --clone {here}", f"{tool} install -y -p {beside} {wanted}"),
        ),
        Step(
            "Put the old version into the first environment, and pin it.",
            (f"{tool} install -p {here} {wanted}", f"echo {shlex.quote(specs[0])} >> {pins}"),
        ),
        Step(f"To lift the pin, take that line out of {pins}."),
    )
