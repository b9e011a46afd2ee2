"""What the answer says of how a report was read."""

import re


def answer(cli, text):
    return re.sub(r"\s+", " ", cli.text("blame", cli.file("post.txt", text), "--no-system"))


def test_two_units_on_one_line_are_on_one_side(cli):
    text = "Slower since vLLM 0.91.0.\nBefore: 20.1 requests/s, 10308 tokens/s\nAfter: 17.6 requests/s, 9048 tokens/s\n"
    runs = cli.json("runs", cli.file("post.txt", text), "--no-system")["runs"]
    assert [value for run in runs for name, value in run["metrics"].items() if "tok" in name] == [10308, 9048]


def test_figures_are_shown_as_written(cli):
    assert "1.4 s/it" in answer(cli, "It was 2.1 it/s, and now it is 1.4 s/it.\n")
    assert "82-88 tok/s" in answer(cli, "ollama 0.90.0: 82-88 tok/s\nollama 0.91.0: 40 tok/s\n")


def test_a_version_that_was_left_behind_is_not_blamed(cli):
    text = (
        "Speed loss after b99920\nversion: 99920\n\nUpdating to anything newer than b99920 goes from 36tps to 30tps.\n"
    )
    said = answer(cli, text)
    assert "because of the llama.cpp upgrade" in said
    assert "llama.cpp b99920 36 tok/s" in said


def test_an_upgrade_with_only_its_old_version_is_no_removal(cli):
    said = answer(cli, "It was fine on ollama 0.90.8. Since updating ollama it is much slower.\n")
    assert "because of the Ollama upgrade" in said
    assert "Only your word shows it." in said


def test_a_list_of_versions_is_no_experiment(cli):
    text = "ollama 0.90.0: 38 tok/s\nollama 0.91.0: 11 tok/s\nollama 0.91.1: 11 tok/s\n"
    assert cli.json("blame", cli.file("post.txt", text), "--no-system")["experiments"] == []


def test_labelled_speeds_are_not_taken_to_be_backwards(cli):
    assert "put them first" not in answer(cli, "before: 16 tok/s\nafter: 40 tok/s\n")


def test_a_remark_in_a_log_book_names_the_engine(cli):
    speeds = ("50 tok/s", "51 tok/s", "50 tok/s", "35 tok/s git pull and rebuilt llama.cpp", "35 tok/s", "35 tok/s")
    text = "".join(f"2026-07-0{day} {speed}\n" for day, speed in enumerate(speeds, 1))
    assert "because of the llama.cpp upgrade" in answer(cli, text)


def test_a_model_partly_on_the_cpu_is_pointed_to(cli):
    text = "Was 45 tok/s, now 9 tok/s.\n\nexample:14b  0123456789ab  14 GB  28%/72% CPU/GPU  4 minutes from now\n"
    assert "28% of the model is on the CPU" in answer(cli, text)


def test_a_count_in_a_compound_is_no_speed(cli):
    runs = cli.json("runs", cli.file("post.txt", "On my old 4-core machine, I got 2.1 t/s.\n"), "--no-system")["runs"]
    assert [list(run["metrics"].values()) for run in runs] == [[2.1]]


def test_a_difference_is_no_run(cli):
    text = "before: 260 tok/s\nafter: 160 tok/s\n\nNet loss: 38% (100 tok/s absolute)\n"
    runs = cli.json("runs", cli.file("post.txt", text), "--no-system")["runs"]
    assert [value for run in runs for value in run["metrics"].values()] == [260, 160]


def test_a_spread_is_no_version(cli):
    text = "CUDA backend.\nbefore: 90 t/s (the ceiling is 97.8 ±9.6)\nafter: 60 t/s\n"
    assert [run["software"] for run in cli.json("runs", cli.file("post.txt", text), "--no-system")["runs"]] == [{}, {}]
