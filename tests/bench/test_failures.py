import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress

import pytest

from tests.store.helpers import store_path


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ("error", "failed in the middle of a reply (CUDA error: launch failure)"),
        ("garbage", "sent a broken event"),
        ("abort", "gave up in the middle of a reply"),
        ("ends-early", "the reply broke off before its end"),
        ("cut", "the connection broke before the reply was complete"),
        ("short", "too short to time (5 of at least 32 tokens)"),
        ("http-500", "answered HTTP 500 (out of memory"),
        ("whole", "did not stream a reply"),
        ("burst", "sent the reply all at once"),
        ("uncounted-stop", "reports no token counts"),
    ],
)
def test_a_bad_reply_after_good_ones_gets_one_line_and_saves_nothing(serve, cli, fault, said):
    server = serve(fault=fault)
    result = cli.run("bench", "--url", server.url)
    assert (result.status, result.out, result.err.count("\n")) == (1, "", 1)
    assert server.url in result.err
    assert said in result.err
    assert not store_path().exists()


@pytest.mark.parametrize("fault", ["stall", "pings"])
def test_a_stall_is_given_up_on_even_behind_keep_alives(serve, cli, fault):
    result = cli.run("bench", "--url", serve(fault=fault, fault_from=1).url, "--timeout", 0.5)
    assert result.status == 1
    assert "stalled, with no progress for 0.5 seconds" in result.err
    assert not store_path().exists()


def test_a_refused_address_is_reported_and_not_remembered(cli):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{not_listening.getsockname()[1]}"
        result = cli.run("bench", "--url", url)
    assert result.status == 1
    assert f"{url}: connection refused. Start the server" in result.err
    assert "Name the server with --url" in cli.run("bench").err


def test_https_to_a_plain_server(serve, cli):
    assert "TLS failed" in cli.run("bench", "--url", serve().url.replace("http", "https")).err


def test_a_server_with_no_model(serve, cli):
    assert "lists no model" in cli.run("bench", "--url", serve(models=()).url).err


def test_a_damaged_store_is_reported_before_measuring(serve, cli):
    store_path().parent.mkdir(parents=True)
    store_path().write_bytes(b"not a database" * 100)
    server = serve()
    assert "is damaged" in cli.run("bench", "--url", server.url).err
    assert server.bodies == []


@pytest.mark.parametrize("option", [("--seconds", "nan"), ("--timeout", "0"), ("--timeout", "1e99")])
def test_absurd_durations_are_misuse(serve, cli, option):
    assert cli.run("bench", "--url", serve().url, *option).status == 2


def test_ctrl_c_exits_130_and_saves_nothing(serve):
    server = serve(fault="stall")
    # A shell starts background jobs with SIGINT ignored, and children inherit that.
    program = "import signal as s; s.signal(s.SIGINT, s.default_int_handler); import spark_updates.__main__"
    arguments = [sys.executable, "-c", program, "bench", "--url", server.url]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        assert server.stalled.wait(60)
        process.send_signal(signal.SIGINT)
        output = process.communicate(timeout=60)
    assert (process.returncode, *output) == (130, "", "spark-updates: interrupted. Nothing was saved.\n")
    assert not store_path().exists()


def test_headers_that_trickle_in_meet_the_timeout(cli):
    def trickle():
        with suppress(OSError), listener.accept()[0] as connection:
            connection.sendall(b"HTTP/1.1 200 OK\r\nX-Slow: ")
            while True:
                connection.sendall(b"a")
                time.sleep(0.05)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=trickle, daemon=True).start()
        result = cli.run("bench", "--url", f"127.0.0.1:{listener.getsockname()[1]}", "--timeout", 0.3)
    assert result.status == 1 and "stalled" in result.err
