from spark_updates.report.blocks import Charts, Item, Items, Table
from spark_updates.report.formats.columns import wrap
from tests.report.sketches import dropping, rendered


def lines_of(*blocks):
    return rendered("text", blocks).splitlines()[:-2]


def test_items_hang_and_commands_fold_as_a_shell_reads_them():
    command = "sudo apt install " + "package " * 12 + "last"
    assert lines_of(Items([Item("word " * 16, "high", [Item("why")], [command])], numbered=True)) == [
        "  1. HIGH  " + " ".join(["word"] * 14),
        "           word word",
        "           why",
        "             sudo apt install " + "package " * 6 + "\\",
        "               " + "package " * 6 + "last",
    ]


def test_a_table_too_wide_continues_below_with_every_figure():
    table = Table(["", *(f"run {n}" for n in range(14))], [["tok/s", *(f"10{n}.0" for n in range(14))]], range(1, 15))
    lines = lines_of(table)
    assert max(map(len, lines)) <= 80
    rows = [line.split()[1:] for line in lines if line.startswith("  tok/s")]
    assert len(rows) == 2 and rows[0] + rows[1] == table.rows[0][1:]


def test_the_plot_marks_the_drop():
    track, drop = dropping([100.0, 100.0, 50.0], 2)
    assert lines_of(Charts([track], [drop])) == [
        "  100.0 ┤    •       •   ┊",
        *["        │                ┊"] * 4,
        "   50.0 ┤                ┊   •",
        "        └────────────────^───────",
        "         run 1              run 3",
        "  example-30b: tok/s; ^ marks the drop from 100.0 to 50.0",
    ]


def test_a_long_series_fits_the_width():
    track, drop = dropping([100.0] * 750 + [50.0] * 250, 750)
    lines = lines_of(Charts([track], [drop]))
    assert max(map(len, lines)) <= 80
    assert (lines[0].count("•"), lines[5].count("•")) in ((53, 17), (52, 18))


def test_a_long_path_breaks_after_a_slash():
    assert wrap("see /a-long-folder/another/results.csv", 26) == ["see", "/a-long-folder/another/", "results.csv"]
    assert wrap("x" * 25, 10) == ["x" * 10, "x" * 10, "x" * 5]
