from zoneinfo import ZoneInfo

import pytest

from spark_updates.model.errors import InputError
from tests.builders import NEW_KERNEL, OLD_KERNEL, read, utc
from tests.readers.machine.made_up import database, login_record, sample

FIRST, SECOND = utc("2026-07-02 08:00:11"), utc("2026-07-27 17:40:02")


def boots(content, **options):
    return [(boot.time, boot.kernel) for boot in read(content, **options).boots]


def test_last_gives_boots_oldest_first_and_nothing_else():
    evidence = read(sample("last.txt"))
    assert [(boot.time, boot.kernel) for boot in evidence.boots] == [(FIRST, OLD_KERNEL), (SECOND, NEW_KERNEL)]
    assert not evidence.runs and not evidence.warnings


@pytest.mark.parametrize(
    ("row", "time", "kernel"),
    [
        ("6.99.0-1002-nvid Mon Jul 27 17:40   still running", "2026-07-27 15:40", "6.99.0-1002-nvid"),
        ("0.0.0.0          Mon Jul 27 17:40:02 2026   still running", "2026-07-27 15:40:02", None),
        ("Mon Jul 27 17:40 - 18:00  (00:20)     6.99.0-1002-nvidia", "2026-07-27 15:40", NEW_KERNEL),
        ("6.99.0-1002-nvidia 2026-07-27T17:40:02-07:00   still running", "2026-07-28 00:40:02", NEW_KERNEL),
        ("6.99.0-1002-nvidia Sat Jul 27 17:40 - crash  (-1:20)", "2024-07-27 15:40", NEW_KERNEL),
        ("6.99.0-1002-nvidia Thu Feb 29 17:40 - crash", "2024-02-29 16:40", NEW_KERNEL),
    ],
)
def test_last_in_each_layout(row, time, kernel):
    assert boots(f"reboot   system boot  {row}\n", zone=ZoneInfo("Europe/Berlin")) == [(utc(time), kernel)]


def test_the_footer_picks_among_years_with_the_same_weekdays():
    text = "reboot system boot 4.4.0-1-generic Mon Jul 27 17:40 still running\n\nwtmp begins Wed Jul  1 08:00:00 2015\n"
    assert boots(text) == [(utc("2015-07-27 17:40"), "4.4.0-1-generic")]


@pytest.mark.parametrize(
    "content",
    [
        "reboot   system boot  6.99.0-1002-nvid Thu Jan  1 00:00   still running\n",  # 2026 also began on a Thursday
        "reboot   system boot  6.99.0-1002-nvid Thu Jan  1 00:00:05 1970   still running\n",
        f"Jan  1 00:00:05 box kernel: Linux version {NEW_KERNEL} (buildd@builder)\n",
        f" 0 {'2' * 32} Thu 1970-01-01 00:00:05 UTC—Mon 2026-07-27 17:38:40 UTC\n",
        login_record("1970-01-01 00:00:05", NEW_KERNEL),
        login_record("1970-01-01 00:00:00", NEW_KERNEL, layout="x86_64"),
    ],
)
def test_a_boot_at_1970_is_left_out_and_reported(content):
    evidence = read(content)
    assert evidence.boots == []
    assert evidence.warnings == ["input.txt: left out 1 boot dated 1970: the clock was not yet set."]


def test_a_cut_off_row_of_last_is_reported():
    evidence = read(sample("last.txt") + f"reboot   system boot  {NEW_KERNEL} Mon Jul 27 17:40:02 20")
    assert len(evidence.boots) == 2
    assert "skipped 1 line" in evidence.warnings[0]


OLD_JOURNAL = (
    f"-1 {'1' * 32} Thu 2026-07-02 08:00:11 UTC—Mon 2026-07-27 17:38:40 UTC\n"
    f" 0 {'2' * 32} Mon 2026-07-27 21:40:02 +04—Tue 2026-07-28 17:38:40 +04\n"
)


@pytest.mark.parametrize("text", [OLD_JOURNAL, sample("list-boots.txt"), sample("list-boots.json")])
def test_the_journals_list_in_each_layout(text):
    evidence = read(text)
    assert [(boot.time, boot.boot_id) for boot in evidence.boots] == [(FIRST, "1" * 32), (SECOND, "2" * 32)]
    assert not evidence.runs and not evidence.warnings


def test_an_ambiguous_zone_is_the_machines_or_is_reported():
    row = f" 0 {'2' * 32} Tue 2026-07-28 01:40:02 CST Tue 2026-07-28 09:00:00 CST\n"
    known = read(row, zone=ZoneInfo("Asia/Shanghai"))
    assert (known.boots[0].time, known.warnings) == (SECOND, [])
    assert "CST does not name one zone" in read(row).warnings[0]


@pytest.mark.parametrize(("layout", "size"), [("aarch64", 400), ("x86_64", 384)])
def test_wtmp_of_a_size_that_fits_both_layouts(layout, size):
    login = login_record("2026-07-03 09:00", "192.0.2.7", user="pat", layout=layout)
    first, second = (
        login_record(when, kernel, layout=layout)
        for when, kernel in (("2026-07-02 08:00:11", OLD_KERNEL), ("2026-07-27 17:40:02", NEW_KERNEL))
    )
    content = login * (9600 // size - 2) + first + second
    assert len(content) == 9600
    assert boots(content) == [(FIRST, OLD_KERNEL), (SECOND, NEW_KERNEL)]


def test_wtmp_survives_a_torn_record():
    whole = login_record("2026-07-27 17:40:02", NEW_KERNEL)
    evidence = read(login_record("2026-07-03 09:00", "192.0.2.7", user="pat")[:123] + whole + whole[:200])
    assert [boot.time for boot in evidence.boots] == [SECOND]
    assert evidence.warnings == ["input.txt: skipped 1 damaged boot record."]


WTMPDB = database(
    "wtmp(Type, User, Login, RemoteHost)",
    [
        (1, "reboot", 1785174002_000_000, NEW_KERNEL),
        (1, "soft-reboot", 1785184002_000_000, NEW_KERNEL),
        (3, "pat", 1785194002_000_000, "192.0.2.7"),
    ],
)


def test_wtmpdb_counts_only_real_boots():
    assert boots(WTMPDB) == [(SECOND, NEW_KERNEL)]


def test_a_cut_off_database_is_our_error():
    with pytest.raises(InputError, match="damaged or cut-off SQLite"):
        read(WTMPDB[:4096])
