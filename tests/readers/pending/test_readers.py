import re
from pathlib import Path

import pytest

from spark_updates.model.packages import InstalledPackage
from spark_updates.readers.pending.dpkg_status import read_database
from spark_updates.sources.source import Source
from tests.builders import NEW_KERNEL, read
from tests.preflight.machines import case_of

SAMPLES = Path(__file__).parents[2] / "samples/pending"
PLAN = (SAMPLES / "apt-plan.txt").read_text()
IMAGE = f"linux-image-{NEW_KERNEL}"


def sample(name):
    return read((SAMPLES / name).read_bytes())


def moves(plan):
    return [(event.action, event.name, event.old_version, event.new_version) for event in plan.events]


@pytest.mark.parametrize("prefix", ["", "> ", "    "])
def test_a_simulation(prefix):
    evidence = read("".join(prefix + line for line in PLAN.splitlines(keepends=True)))
    (plan,) = evidence.plans
    libc = ("upgrade", "libc6", "2.99-0ubuntu1", "2.99-0ubuntu2")
    assert moves(plan) == [("purge", "oldtool", "1:1.0-1", None), libc, libc, ("install", IMAGE, None, "6.99.0-1002.2")]
    assert [event.arch for event in plan.events] == [None, "amd64", "i386", "amd64"]
    assert (plan.kind, plan.kept_back, plan.phased, plan.unseen) == ("simulation", ("docker-ce",), ("nano",), 0)
    assert evidence.warnings == []


@pytest.mark.parametrize("indent", ["\n  ", "\n"])
def test_the_classic_prompt_with_or_without_its_indent(indent):
    (plan,) = read(PLAN.partition("Purg")[0].replace("\n  ", indent) + "Do you want to continue? [Y/n]\n").plans
    assert plan.kind == "prompt"
    assert [move[:2] for move in moves(plan)] == [
        ("remove", "oldtool"),
        ("install", IMAGE),
        *[("upgrade", "libc6")] * 2,
    ]


def test_the_prompt_of_apt_3():
    (plan,) = sample("apt3-prompt.txt").plans
    assert [event.name for event in plan.events] == ["gawk", "libc6", "libc-bin", IMAGE, "oldtool"]
    assert (plan.phased, plan.announced) == (("nano",), 5)


def test_the_lists_make_up_for_a_cut_off_simulation():
    (plan,) = read(PLAN.partition("Inst linux-image")[0]).plans
    assert moves(plan)[-1] == ("install", IMAGE, None, None)


def test_two_calls_of_apt_are_two_plans():
    assert [len(plan.events) for plan in read(PLAN + PLAN).plans] == [4, 4]


def test_a_damaged_line_is_counted():
    (warning,) = read(PLAN + "Inst tar [1.35-1]\n").warnings
    assert "skipped 1 line" in warning


def test_an_upgradable_list_in_any_language():
    (plan,) = sample("apt-list.txt").plans
    assert plan.kind == "upgradable"
    assert [move[2:] for move in moves(plan)] == [
        ("2.99-0ubuntu1", "2.99-0ubuntu2"),
        ("1:5.2-1", "1:5.2-2"),
        ("1.35-1", "1.35-2"),
    ]
    assert read("Listing... Done\n").plans[0].events == ()


def test_a_list_of_installed_packages_is_no_plan():
    evidence = read("Listing...\ntar/noble,now 1.35-1 arm64 [installed,upgradable to: 1.35-2]\n")
    assert (evidence.plans, evidence.installed["tar"].version) == ([], "1.35-1")


def test_dpkg_list():
    installed = sample("dpkg-list.txt").installed
    assert {name: (item.arch, item.held, item.state) for name, item in installed.items()} == {
        "libc6": ("amd64", False, "installed"),
        "libc6:i386": ("i386", False, "installed"),
        "nvidia-driver-999-open": ("amd64", True, "installed"),
        "nvidia-dkms-999-open": ("amd64", False, "half-configured"),
    }


def test_dpkgs_database_pasted_or_in_place():
    wanted = {
        "libc6": InstalledPackage("libc6", "2.99-0ubuntu1+b1", "arm64", "glibc", held=True),
        "tar": InstalledPackage("tar", "1.35-1", "arm64", "tar", state="half-installed"),
    }
    assert sample("dpkg-status.txt").installed == wanted
    assert read_database(Source.from_path(SAMPLES / "dpkg-status.txt")).installed == wanted


def test_prose_is_neither_a_plan_nor_a_package():
    evidence = read(
        "hi all 2 questions\nit took 5.2 s\nInstalling:\nfirst download the model\nThe following is slow.\n"
    )
    assert (evidence.plans, evidence.installed) == ([], {})


@pytest.mark.parametrize("version", [2, 3])
def test_what_apt_tells_a_hook(cli, version):
    actions = (
        "libc6 2.39-1 arm64 same < 2.39-2 arm64 same /var/cache/apt/archives/libc6.deb\n"
        "libc6 2.39-1 arm64 same < 2.39-2 arm64 same **CONFIGURE**\n"
        "zfs-dkms 2.2-1 all none > - - none **REMOVE**\n"
        "tzdata - - none < 2026c-1 all foreign /tmp/my files/tzdata.deb\n"
    )
    if version == 2:
        actions = re.sub(r" (arm64|all|-) (same|none|foreign)", "", actions)
    told = cli.file("told", f"VERSION {version}\nAcquire::http::Proxy=http://me:secret@proxy.example\n\n{actions}")
    with case_of(told, system=False) as case:
        (plan,) = case.evidence.plans
        assert "secret" not in repr(case.evidence) and not case.evidence.warnings
    assert [(event.name, event.action, event.old_version, event.new_version) for event in plan.events] == [
        ("libc6", "upgrade", "2.39-1", "2.39-2"),
        ("zfs-dkms", "remove", "2.2-1", None),
        ("tzdata", "install", None, "2026c-1"),
    ]
