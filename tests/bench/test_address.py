import pytest

from spark_updates.bench.address import parse_address
from spark_updates.model.errors import UsageError
from tests.store.helpers import saved_runs

KEY = "plainword"  # of no known shape, so only knowing it can keep it out


def everything_under(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


@pytest.mark.parametrize("ending", ["", "/", "/v1", "/v1/", "/v1/chat/completions", "/v1/models"])
@pytest.mark.parametrize("scheme", ["", "http://"])
def test_spellings_of_one_address(serve, scheme, ending):
    url = serve().url
    address = parse_address(scheme + url.removeprefix("http://") + ending)
    assert (address.url, address.on_this_machine) == (url, True)


@pytest.mark.parametrize("text", ["", "ftp://{}", "http://{}x", "http://{}/?key=hunter", "http://me:hun/ter@{}"])
def test_what_is_no_address_is_misuse_and_is_not_repeated(serve, text):
    with pytest.raises(UsageError) as error:
        parse_address(text.format(serve().url.removeprefix("http://")))
    assert "hun" not in str(error.value)


def test_there_is_no_default_address_but_the_last_is_remembered(serve, bench, cli):
    assert cli.run("bench").status == 2
    server = serve()
    bench(server)
    assert cli.json("bench", "--seconds", 0)["url"] == server.url
    assert len(saved_runs()) == 2


@pytest.mark.parametrize("way", ["SPARK_UPDATES_API_KEY", "OPENAI_API_KEY", "file"])
def test_a_key_is_sent_but_never_kept_or_shown(serve, bench, cli, monkeypatch, private_home, way):
    server = serve("sglang", key=KEY)
    if way == "file":
        report = bench(server, "--api-key-file", cli.file("key", f"{KEY}\r\n"))
    else:
        monkeypatch.setenv(way, KEY)
        report = bench(server)
    assert KEY not in str(report)
    assert KEY.encode() not in everything_under(private_home)


def test_a_missing_or_wrong_key(serve, cli, monkeypatch):
    server = serve(key="another")
    assert "wants an API key (HTTP 401). Set SPARK_UPDATES_API_KEY" in cli.run("bench", "--url", server.url).err
    monkeypatch.setenv("SPARK_UPDATES_API_KEY", KEY)
    result = cli.run("bench", "--url", server.url)
    assert (result.status, KEY in result.err) == (1, False)
    assert "refused the credentials (HTTP 401)" in result.err


def test_a_key_that_the_server_repeats_is_struck_out(serve, cli, monkeypatch):
    monkeypatch.setenv("SPARK_UPDATES_API_KEY", KEY)
    assert "out of memory serving REDACTED" in cli.run("bench", "--url", serve(key=KEY, fault="http-500").url).err


def test_a_key_file_with_more_than_a_key(serve, cli):
    result = cli.run("bench", "--url", serve().url, "--api-key-file", cli.file("key", f"{KEY}\nsecond line"))
    assert "key: does not hold an API key" in result.err
    assert KEY not in result.err


def test_credentials_in_the_address_are_used_and_forgotten(serve, cli, private_home):
    server = serve()
    shown = cli.text("bench", "--seconds", 0, "--url", server.url.replace("//", f"//me:{KEY}@"))
    assert {seen.authorization for seen in server.seen} == {"Basic bWU6cGxhaW53b3Jk"}
    assert KEY not in shown
    assert KEY.encode() not in everything_under(private_home)
    cli.text("bench", "--seconds", 0)
    assert server.seen[-1].authorization is None


def test_a_redirect_is_reported_and_not_followed(serve, cli, monkeypatch):
    monkeypatch.setenv("SPARK_UPDATES_API_KEY", KEY)
    elsewhere = serve()
    result = cli.run("bench", "--url", serve(redirect_to=elsewhere.url).url)
    assert f"redirects to {elsewhere.url}/v1/models" in result.err
    assert elsewhere.seen == []


def test_loopback_never_goes_through_a_proxy(serve, bench, monkeypatch):
    proxy = serve()
    monkeypatch.setenv("http_proxy", proxy.url)
    bench(serve())
    assert proxy.seen == []


def test_another_machine_is_reached_through_the_proxy_and_gets_no_other_services_key(serve, cli, monkeypatch):
    proxy, server = serve(), serve()
    monkeypatch.setattr("spark_updates.bench.address._is_this_machine", lambda host: False)
    monkeypatch.setenv("http_proxy", proxy.url)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    cli.run("bench", "--url", server.url)
    assert [(seen.path, seen.authorization) for seen in proxy.seen] == [(f"{server.url}/v1/models", None)]
