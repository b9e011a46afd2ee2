import struct

import pytest

from spark_updates.sources.decode import decoded, is_binary, text_chunks

TABLE = "date,tok/s,note\n" + "2026-07-01,45.1,plain\n" * 400 + "2026-07-02,30.2 ± 0.4,22 °C in the café\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_every_usual_encoding_gives_the_same_text(encoding, line_end):
    content = TABLE.replace("\n", line_end).encode(encoding)
    assert (decoded(content), is_binary(content)) == (TABLE, False)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-be"])
def test_a_long_file_is_read_across_its_blocks(encoding):
    text = "速度 │ 45 → 30 😀\n" * 9000
    content = f"\ufeff{text}".encode(encoding)
    assert b"".join(text_chunks([content[:70_001], content[70_001:]], "long")).decode() == text


@pytest.mark.parametrize("text", ["1\n", "±\n", "│ █\n", '"a","1","2"\n', "6.17.0-1026-nvidia\n"])
def test_short_or_coloured_text_is_not_taken_for_another_encoding(text):
    assert decoded(text.encode()) == decoded(f"\x1b[32m{text[:-1]}\x1b[0m\n".encode()) == text


def test_a_character_that_a_log_cut_in_half_costs_no_figure():
    assert decoded(b'merges = ["\xc4...\n' + "45.1 ± 0.2 in 8µs\n".encode()).endswith("\n45.1 ± 0.2 in 8µs\n")


def test_a_power_cut_leaves_text_and_records_are_binary():
    assert not is_binary(b"one line\n" + bytes(3000) + b"another\n")
    assert is_binary(struct.pack("32s32s", b"reboot", b"6.17.0") * 20)
