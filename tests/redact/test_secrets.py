import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spark_updates.redact.secrets import is_secret_name, remove_secrets

RANDOM = "Zq7x" * 9


@pytest.mark.parametrize(
    "template",
    [
        f"example-30b hf_{RANDOM}|",
        f"run_hf_{RANDOM}|.json",
        f"uses sk-proj-{RANDOM}| here",
        f"nvapi-{RANDOM}|",
        f"ghp_{RANDOM}|",
        f"eyJ{RANDOM}.{RANDOM}.{RANDOM}|",
    ],
)
def test_known_shapes_go_wherever_they_stand(template):
    cleaned = remove_secrets(template.replace("|", ""))
    assert "Zq7x" not in cleaned
    assert cleaned.endswith("REDACTED" + template.partition("|")[2])


@pytest.mark.parametrize(
    "template",
    [
        "- HF_TOKEN={}",
        "OPENAI_KEY={} run",
        "HUGGING_FACE_HUB_TOKEN: {}",
        "export VLLM_API_KEY='{}' && run",
        "vllm serve m --api-key {} --port 8000",
        "vllm serve m --api-key={} --port 8000",
        '["--api-key", "{}"]',
        "- --api-key\n- {}\n- --port",
        "{{'api_key': ['{}'], 'port': 8000}}",
        '{{"password": "{}", "tokens": 5}}',
        '{{"command": "serve --api-key \\"{}\\" --port 1"}}',
        "apt -o Acquire::http::Proxy=http://me:{}@proxy.example:3128 upgrade",
        "https://example.org/model?download=1&sig={}&x=1",
        "curl -H 'Authorization: Bearer {}' url",
        "curl -s -u me:{} url",
        "pro attach {}",
        "AWS_SECRET_ACCESS_KEY={}",
    ],
)
@pytest.mark.parametrize("secret", ["swordfish", "12345678", "p4ss.W0rd+x"])
def test_a_named_value_goes_and_the_rest_stays(template, secret):
    assert remove_secrets(template.format(secret)) == template.replace("//me:", "//").format("REDACTED")


def test_a_private_key_goes_whole():
    text = "a\n-----BEGIN RSA PRIVATE KEY-----\nAAAA\nBBB=\n-----END RSA PRIVATE KEY-----\nb"
    assert remove_secrets(text) == "a\nREDACTED\nb"


@pytest.mark.parametrize(
    "text",
    [
        "2026-07-23 07:14:22 upgrade passwd:arm64 1:4.13+dfsg1-4ubuntu3 1:4.13+dfsg1-4ubuntu3.2",
        "apt install base-passwd=3.6.3build1 libsecret-1-0 python3-secretstorage task-gnome-flashback-desktop",
        "passwd 1:4.13+dfsg1-4 -> 1:4.13+dfsg1-5",
        "Depends: passwd, libpam-modules (>= 1.5), python3-oauthlib",
        "Time to first token: 1599.46ms, ms_per_token=8.5, --max-num-batched-tokens 65536 --tokenizer org/m-7b",
        "Output token throughput (tok/s): 107.03",
        '{"first_token": 1.5, "api_key": null, "eos_token": "end"}',
        "HF_TOKEN=${HF_TOKEN} API_KEY=<token>",
        "pam: fix password change for expired accounts; keys: reject a bad token length",
        "https://example.org:8000/a@b vllm/vllm-openai@sha256:0123456789abcdef",
        "sk_buff: fix sk_forward_alloc accounting",
    ],
)
def test_everything_else_survives(text):
    assert remove_secrets(text) == text


def test_json_still_parses():
    cleaned = remove_secrets(json.dumps({"api_key": 'a"b\\', "env": ["HF_TOKEN=abc"], "speed": 1.5}))
    assert json.loads(cleaned) == {"api_key": "REDACTED", "env": ["HF_TOKEN=REDACTED"], "speed": 1.5}


def test_secret_names():
    assert all(map(is_secret_name, ["api-key", "HF_TOKEN", "hf-token", "password"]))
    assert not any(map(is_secret_name, ["max-num-batched-tokens", "tokenizer", "ms_per_token", "port"]))


@given(st.text())
def test_a_token_never_survives_its_surroundings(around):
    assert RANDOM not in remove_secrets(f"{around}hf_{RANDOM}{around}")


@pytest.mark.parametrize(
    ("text", "cleaned"),
    [
        ("--api-key first111 second222 --port 8000", "--api-key REDACTED --port 8000"),
        ("http://someuser:s3cr/et@proxy.example:3128", "http://REDACTED@proxy.example:3128"),
        ("-o Acquire::https::Proxy=someuser:pw@10.1.2.3:3128", "-o Acquire::https::Proxy=REDACTED@10.1.2.3:3128"),
        ("http://localhost:8000/models/a@b", "http://localhost:8000/models/a@b"),
    ],
)
def test_several_keys_and_proxy_passwords(text, cleaned):
    assert remove_secrets(text) == cleaned
