"""A loopback server that speaks each engine's dialect, and fails on request. Its versions are made up."""

import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PROMPT_TOKENS = 420
_OPENAI_FIELDS = {"model", "messages", "max_tokens", "temperature", "stream", "stream_options"}
_OWNERS = {"vllm": "vllm", "sglang": "sglang", "ollama": "library", "llama": "llamacpp"}


@dataclass
class Seen:
    path: str
    authorization: str | None
    body: dict | None


@dataclass
class MadeUpServer:
    dialect: str = "unknown"
    models: tuple = ("tiny-model",)
    version: str = "99.1.0"
    key: str | None = None
    text_field: str = "content"
    tokens_per_step: int = 1  # above 1, four tokens are drafted at each step
    pause: float = 0.0002
    others_generate: int = 0
    fault: str | None = None
    fault_from: int = 3  # the request, counting the warm-up, so that some are already measured
    redirect_to: str | None = None
    seen: list = field(default_factory=list)
    counters: dict = field(default_factory=dict)

    def start(self):
        self.stalled, self.stopped = threading.Event(), threading.Event()
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.made_up = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def stop(self):
        self.stopped.set()
        self._http.shutdown()
        self._http.server_close()

    @property
    def bodies(self):
        return [seen.body for seen in self.seen if seen.body]

    def pages(self):
        models = [{"id": name, "owned_by": _OWNERS.get(self.dialect, "someone")} for name in self.models]
        metrics = "".join(f'vllm:{name}_total{{engine="0"}} {value:e}\n' for name, value in self.counters.items())
        speculation = "EAGLE" if self.tokens_per_step > 1 else None
        own = {
            "vllm": {"/version": {"version": self.version}, "/metrics": metrics},
            "sglang": {
                "/get_server_info": {"version": self.version, "api_key": self.key, "speculative_algorithm": speculation}
            },
            "ollama": {"/api/version": {"version": self.version}},
            "llama-swap": {"/api/version": {"version": self.version, "build_date": "2026-01-01"}},
            "llama": {"/props": {"build_info": self.version}},
        }
        return {"/v1/models": {"data": models}, **own.get(self.dialect, {})}

    def events(self, body, fault):
        total = 5 if fault == "short" else body["max_tokens"]
        counts = [1, *range(1 + self.tokens_per_step, total, self.tokens_per_step), total]
        yield {"choices": [{"delta": {"role": "assistant", "content": None}}]}
        for before, count in zip([0, *counts], counts, strict=False):
            event = {"choices": [{"delta": {self.text_field: "word " * (count - before)}}]}
            if body["stream_options"].get("continuous_usage_stats"):
                event["usage"] = {"prompt_tokens": PROMPT_TOKENS, "completion_tokens": count}
            yield event
        steps = len(counts) - 1
        drafted, accepted = 4 * steps, (self.tokens_per_step - 1) * steps
        self._count(generation_tokens=total + self.others_generate)
        if accepted:
            self._count(spec_decode_num_drafts=steps, spec_decode_num_draft_tokens=drafted)
            self._count(spec_decode_num_accepted_tokens=accepted)
        reason = {"short": "stop", "uncounted-stop": "stop", "abort": "abort"}.get(fault, "length")
        yield {"choices": [{"delta": {}, "finish_reason": reason}]}
        if fault not in ("uncounted", "uncounted-stop"):
            timings = {"timings": {"draft_n": drafted, "draft_n_accepted": accepted}}
            usage = {"prompt_tokens": PROMPT_TOKENS, "completion_tokens": total}
            yield {"choices": [], "usage": usage, **(timings if self.dialect == "llama" and accepted else {})}

    def _count(self, **amounts):
        for name, amount in amounts.items():
            self.counters[name] = self.counters.get(name, 0) + amount


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def do_GET(self):
        if self._admit(None):
            page = self.server.made_up.pages().get(self.path)
            self._answer(404 if page is None else 200, page)

    def do_POST(self):
        server = self.server.made_up
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if not self._admit(body):
            return
        fault = server.fault if len(server.bodies) >= server.fault_from else None
        if server.dialect in ("unknown", "ollama") and body.keys() - _OPENAI_FIELDS:
            self._answer(400, {"error": {"message": "extra fields are not permitted"}})
        elif fault == "http-500":
            self._answer(500, {"error": {"message": f"out of memory serving {server.key}"}})
        elif fault == "whole":
            self._answer(200, {"choices": [{"message": {"content": "word"}}]})
        else:
            self._stream(server, body, fault)

    def _admit(self, body):
        server, authorization = self.server.made_up, self.headers.get("Authorization")
        server.seen.append(Seen(self.path, authorization, body))
        if server.redirect_to:
            self._answer(302, "", Location=server.redirect_to + self.path)
        elif server.key and authorization != f"Bearer {server.key}":
            self._answer(401, {"error": f"bad key: {authorization}"})
        else:
            return True
        return False

    def _answer(self, status, page, **headers):
        content = (page if isinstance(page, str) else json.dumps(page)).encode()
        self._begin(status, {"Content-Length": len(content), **headers})
        self.wfile.write(content)

    def _begin(self, status, headers):
        self.send_response(status)
        for name, value in {**headers, "Connection": "close"}.items():
            self.send_header(name, str(value))
        self.end_headers()

    def _stream(self, server, body, fault):
        self._begin(200, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
        lines = [*(f"data: {json.dumps(event)}\r\n\r\n" for event in server.events(body, fault)), "data: [DONE]\n\n"]
        endings = {
            "error": ['data: {"error": {"message": "CUDA error: launch failure"}}\n\n', lines[-1]],
            "garbage": ['data: {"choices": [{"del\n\n', lines[-1]],
            **dict.fromkeys(("ends-early", "cut", "stall", "pings"), ()),
        }
        if fault in endings:
            lines = [*lines[:20], *endings[fault]]
        if fault == "burst":
            server.stopped.wait(1)
            lines = ["".join(lines)]
        try:
            for line in lines:
                self._send(line)
                server.stopped.wait(server.pause)
            if fault in ("stall", "pings"):
                server.stalled.set()
                while not server.stopped.wait(0.02):
                    if fault == "pings":
                        self._send(": ping\n\n")
            if fault != "cut":
                self._send("")
        except OSError:  # the client has had enough
            pass

    def _send(self, text):
        self.wfile.write(b"%x\r\n%b\r\n" % (len(text.encode()), text.encode()))
