import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spark_updates.readers.context.description import describe
from spark_updates.readers.document import Document
from spark_updates.sources.source import Source

KEYS = ["image", "driver_version", "kernel", "os", "vllm", "version", "engine", "model", "server", "args", "env", "cmd"]
KEYS += ["date", "name", "max_model_len", "", "é"]
VALUES = ["acme/serve:1", "9.1.0", "--a 1 'b", "vllm serve -", "2026-07-01", "Linux 6.99.0", "VLLM_A=1", "{", "\ud800"]


def described(text):
    return describe(Document(Source.from_bytes("meta", b""), text))


@pytest.mark.parametrize(
    ("text", "version", "software"),
    [
        ('{"engine": "sglang", "version": "9.1.0"}', "9.1.0", {}),
        (
            '// mine\n{\n "vllm": "9.1.0",\n "driver": "999.10",\n "cuda": "19.0",\n "a": 1,\n}',
            "9.1.0",
            {"driver": "999.10", "cuda": "19.0"},
        ),
        ('{"llama_cpp_commit": "abcdef0123456789"}', "abcdef0", {}),
        ('{"os": "Linux-6.99.0-1001-nvidia-aarch64-with-glibc2.99"}', None, {"kernel": "6.99.0-1001-nvidia"}),
        ("Driver Version: 999.10.01\nCUDA Version: 19.0\n", None, {"driver": "999.10.01", "cuda": "19.0"}),
        ("torch 9.1.0\nvllm  9.2.0+cu190\n", "9.2.0+cu190", {"torch": "9.1.0"}),
    ],
)
def test_keys_are_found_by_name(text, version, software):
    found = described(text)
    assert (found.version, found.software) == (version, software)


@pytest.mark.parametrize(
    "text",
    [
        '{"name": "site", "version": "1.2.3", "debug_mode": true}',
        '{"torch_dtype": "bfloat16", "image_size": 224}',
        "It was slow all day.\nSo I looked around.\ndriver: 999.10.01\n",
    ],
)
def test_other_files_describe_nothing(text):
    assert described(text) is None


@given(
    st.recursive(
        st.sampled_from(VALUES) | st.integers() | st.none(),
        lambda inner: st.dictionaries(st.sampled_from(KEYS), inner) | st.lists(inner, max_size=2),
        max_leaves=8,
    )
)
def test_any_keys_give_printable_text_or_nothing(value):
    as_yaml = json.dumps(value, indent=2).translate(str.maketrans("", "", '"{},'))
    for found in filter(None, map(described, (json.dumps(value), as_yaml))):
        assert all(text.encode() for text in (*found.software.values(), *found.flags))
