import subprocess

from hypothesis import given
from hypothesis import strategies as st

from spark_updates.report.shell_lines import shell_lines

PARTS = st.sampled_from(["libnvidia", "nvidia", "gl", "999", "open", "c++"])
REQUESTS = st.tuples(st.lists(PARTS, min_size=1, max_size=4), st.sampled_from(["999.1-0ubuntu0.24.04.1", "1:2~3"]))


def words_in_bash(text):
    return subprocess.run(["bash", "-c", f"printf '%s\\n' {text}"], capture_output=True, check=True).stdout.split(b"\n")


@given(st.lists(REQUESTS, min_size=8, max_size=30))
def test_bash_reads_the_same_words(requests):
    named = " ".join(f"{'-'.join(parts)}={version}" for parts, version in requests)
    command = f"""sudo apt-get install {named} 'two  words' "a \\" b" c\\ d"""
    lines = shell_lines(command, 76)
    assert max(map(len, lines)) <= 76
    assert sorted(words_in_bash("\n".join(lines))) == sorted(words_in_bash(command))


def test_a_drivers_parts_share_their_version():
    parts = ("cfg1", "common", "compute", "decode", "encode", "extra", "fbc1", "gl")
    command = "sudo apt-get install " + " ".join(f"libnvidia-{part}-999=999.10.01-0ubuntu1" for part in parts)
    assert len(shell_lines(command, 76)) == 3
