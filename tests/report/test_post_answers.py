"""A post or a snapshot gives the answer that its machine gave, without saying whose it is."""

import tarfile

from tests.blame.asking import FAST_THEN_SLOW
from tests.builders import daily, kernel
from tests.preflight import machines as m

KERNEL = kernel("2026-07-06 18:00")


def holds(report):
    return [step for step in report["next_steps"] if "apt-mark hold" in step]


def test_a_hold_still_covers_the_modules(cli):
    cli.file("root/var/log/dpkg.log", KERNEL)
    arguments = "blame", cli.file("runs.csv", daily(FAST_THEN_SLOW)), "--root", m.root(cli, m.PREBUILT)
    post = cli.file("post.txt", cli.text(*arguments, "--format", "forum"))
    cured = "--tried=reboot=slow", "--tried=kernel=fast"
    (hold,) = holds(cli.json("blame", post, "--no-system", *cured))
    assert [hold] == holds(cli.json(*arguments, *cured)) and m.MODULES_META in hold


def test_remembered_dates_are_pointed_out(cli):
    dates = "--good", "2026-07-05 10:00", "--bad", "2026-07-08 10:00"
    post = cli.file("post.txt", cli.text("blame", cli.file("dpkg.log", KERNEL), *dates, "--format", "forum"))
    (warning,) = cli.json("blame", post)["warnings"]
    assert warning.endswith("--good 2026-07-05T10:00+00:00 --bad 2026-07-08T10:00+00:00.")


def test_a_host_column_is_masked(cli):
    table = cli.file("runs.csv", daily([80, 60], host=["rack-berlin-2"] * 2))
    post = cli.text("blame", table, "--no-system", "--format", "forum")
    assert "HOST1" in post and "berlin" not in post


def test_a_masked_copy_of_a_named_file_counts_once(cli):
    cli.text("import", cli.file("runs.csv", daily([80, 60], model=["/home/someone/example-8b"] * 2)))
    cli.text("snapshot", "-o", "machine.tar.gz")
    assert len(cli.json("runs", "runs.csv", "--root", "machine.tar.gz")["runs"]) == 2


def test_a_sos_report_named_as_a_path_gets_the_flag(cli):
    with tarfile.open(cli.folder / "sos.tar.xz", "w:xz") as archive:
        archive.add(cli.folder / cli.file("dpkg.log", KERNEL), "sosreport-host-2026-07-20/var/log/dpkg.log")
    assert "--root sos.tar.xz" in cli.run("timeline", "sos.tar.xz").err
