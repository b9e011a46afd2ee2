"""Past a limit, the error names the file and the limit."""

import gzip

import pytest
import zstandard

from spark_updates.sources import limits

CHATTER = b"nothing that any reader wants\n" * (1 << 20)


@pytest.mark.parametrize(
    ("make", "limit"),
    [
        (lambda: gzip.compress(CHATTER) * 280, "limit of 100 times its size"),
        (lambda: zstandard.compress(CHATTER) * 280, "limit of 100 times its size"),
        (lambda: gzip.compress(b"\0" * (1 << 26)) * 128, "limit of"),
        (lambda: b"a" * (limits.LINE_BYTES + (16 << 20)), "line longer than the limit of 64 MiB"),
        (lambda: b"[" * 200_000 + b"]" * 200_000, "limit of 200"),
        (lambda: b'{"a":' * 200_000 + b"1" + b"}" * 200_000, "limit of 200"),
        (lambda: CHATTER * 3, "larger than the limit of 64 MiB"),
    ],
    ids=["gzip", "zstd", "zeros", "line", "arrays", "objects", "document"],
)
def test_refusal(cli, make, limit):
    result = cli.run("runs", cli.file("big.bin", make()), "--no-system")
    assert result.status == 1 and "big.bin" in result.err and limit in result.err


def test_a_named_link_loop(cli):
    (cli.folder / "loop").symlink_to("loop")
    result = cli.run("runs", "loop", "--no-system")
    assert result.status == 1 and "loop: cannot be read (Too many levels of symbolic links)" in result.err
