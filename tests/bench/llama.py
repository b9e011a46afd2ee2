"""A real llama-server on loopback, serving a tiny model with random weights."""

import os
import re
import shutil
import socket
import string
import subprocess
import time
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from urllib import request

import gguf
import numpy as np

_TOOLS = Path(__file__).parents[2] / ".tools/llama/bin"
_START_SECONDS = 120


def find_llama_server():
    return shutil.which("llama-server", path=f"{os.environ.get('PATH', '')}{os.pathsep}{_TOOLS}")


def build_of_llama_server():
    printed = subprocess.run([find_llama_server(), "--version"], capture_output=True, text=True, timeout=60)
    return "b{}-{}".format(*re.search(r"version: (\d+) \((\w+)\)", printed.stderr + printed.stdout).groups())


def write_model(path, width=64, layers=2):
    """Only whole ASCII pieces have output weights, so that every generated token is text."""
    letters = string.ascii_lowercase
    pieces = ["▁", *letters, *map("".join, product("▁" + letters, letters))]
    special = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
    kinds = gguf.TokenType
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(2048)
    writer.add_embedding_length(width)
    writer.add_block_count(layers)
    writer.add_feed_forward_length(2 * width)
    writer.add_head_count(width // 32)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_tokenizer_model("llama")
    writer.add_token_list(special + pieces)
    writer.add_token_scores([0.0] * len(special + pieces))
    writer.add_token_types([kinds.UNKNOWN, *[kinds.CONTROL] * 2, *[kinds.BYTE] * 256, *[kinds.NORMAL] * len(pieces)])
    random = np.random.default_rng(0)

    def weights(rows, columns=width):
        return random.normal(0, 0.05, (rows, columns)).astype(np.float32)

    output = weights(len(special + pieces))
    output[: len(special)] = 0
    ones = np.ones(width, np.float32)
    tensors = {"token_embd": weights(len(output)), "output_norm": ones, "output": output}
    for layer in range(layers):
        block = {f"attn_{name}": weights(width) for name in ("q", "k", "v", "output")}
        block |= {"ffn_gate": weights(2 * width), "ffn_up": weights(2 * width), "ffn_down": weights(width, 2 * width)}
        block |= {"attn_norm": ones, "ffn_norm": ones}
        tensors |= {f"blk.{layer}.{name}": tensor for name, tensor in block.items()}
    for name, tensor in tensors.items():
        writer.add_tensor(f"{name}.weight", tensor)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


class LlamaServer:
    def __init__(self, process, port, log):
        self.process, self.url, self.log = process, f"http://127.0.0.1:{port}", log

    def timings(self):
        """The server's own log of each request: (prompt tokens, generated tokens, ms spent generating)."""
        prompts, replies = [], []
        for line in self.log.read_text().splitlines():
            if "eval time =" in line:
                ms, _, _, tokens = line.partition("eval time =")[2].split()[:4]
                if "prompt eval time" in line:
                    prompts.append(int(tokens))
                else:
                    replies.append((int(tokens), float(ms)))
        return [(prompt, *reply) for prompt, reply in zip(prompts, replies, strict=True)]


@contextmanager
def serving(model, *options):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    log = model.with_suffix(f".{port}.log")
    arguments = ["-m", model, "--host", "127.0.0.1", "--port", port, "-c", 2048, "-np", 1, "-t", 1, *options]
    with log.open("wb") as sink:
        process = subprocess.Popen([find_llama_server(), *map(str, arguments)], stdout=sink, stderr=sink)
    try:
        server = LlamaServer(process, port, log)
        _wait_until_ready(server)
        yield server
    finally:
        process.kill()
        process.wait()


def _wait_until_ready(server):
    deadline = time.monotonic() + _START_SECONDS
    while server.process.poll() is None and time.monotonic() < deadline:
        try:
            return request.build_opener(request.ProxyHandler({})).open(f"{server.url}/health", timeout=10).close()
        except OSError:
            time.sleep(0.1)
    raise RuntimeError(f"llama-server did not start:\n{server.log.read_text()[-2000:]}")
