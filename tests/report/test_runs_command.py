from tests.builders import daily, steady


def test_runs_show_their_figures_notes_and_time_source(cli):
    text = cli.text("runs", cli.file("a.csv", daily([107.0, 60.5], note=["", "fan off"])).name, "--no-system")
    words = " ".join(text.split())
    assert "1 2026-07-01 12:00 107.0 2 2026-07-02 12:00 60.5 fan off" in words
    assert "Times come from the result, with no zone" in words


def test_no_runs_and_no_times_say_what_to_do(cli):
    assert "spark-updates bench" in " ".join(cli.text("runs", "--no-system").split())
    assert "2 runs have no time" in cli.text("runs", cli.file("a.csv", "run,tok/s\n1,50\n2,51\n"), "--no-system")


def test_the_csv_reads_back_in_any_zone(cli):
    cli.file("a.csv", daily(steady(100, 4), model=["one", "two"] * 2))
    cli.text("runs", "a.csv", "--no-system", "--tz", "Asia/Tokyo", "-o", "b.csv")
    first = cli.json("runs", "a.csv", "--no-system", "--tz", "Asia/Tokyo")["runs"]
    second = cli.json("runs", "b.csv", "--no-system")["runs"]
    assert [(run["time"], run["metrics"]) for run in second] == [(run["time"], run["metrics"]) for run in first]
    assert len({run["series"] for run in second}) == 2
