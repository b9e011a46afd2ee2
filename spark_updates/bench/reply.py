"""One streamed reply: when its tokens arrived, and how many the server says there were."""

from collections.abc import Iterable, Iterator
from time import perf_counter
from typing import Any

from spark_updates.bench.client import CHECK_LOG, Client
from spark_updates.bench.workload import FEWEST_TOKENS
from spark_updates.model.record import Struct, field
from spark_updates.readers.json_values import count_at, member, parse_json, text_at

_REASONING_FIELDS = ("reasoning", "reasoning_content")
_TEXT_FIELDS = ("content", *_REASONING_FIELDS)
_MOST_CHUNKS_PER_TOKEN = 20
# A reply this fast, in so small a share of the wait for it, was held back and sent in one go.
_BURST_TOK_S, _BURST_SHARE = 2000, 0.1


class Chunk(Struct, frozen=True):
    seconds: float  # since the request was sent
    characters: int
    tokens_so_far: int | None  # where the server keeps a running count


class Reply(Struct):
    chunks: list[Chunk] = field(default_factory=list)  # those with text
    output_tokens: int = 0
    count_assumed: bool = False  # the server gave none, and stopped at the length asked for
    reasoning_tokens: int = 0
    streams_reasoning: bool = False
    prompt_tokens: int | None = None
    cached_tokens: int = 0
    drafted: int | None = None
    accepted: int | None = None
    finish_reason: str | None = None

    def take(self, event: Any, seconds: float) -> None:
        count = count_at(event, "usage", "completion_tokens") or count_at(event, "timings", "predicted_n")
        self.output_tokens = count or self.output_tokens
        if characters := max(len(text_at(event, "choices", 0, "delta", name) or "") for name in _TEXT_FIELDS):
            self.chunks.append(Chunk(seconds, characters, count))
        self.streams_reasoning |= any(text_at(event, "choices", 0, "delta", name) for name in _REASONING_FIELDS)
        if reasoning := count_at(event, "usage", "completion_tokens_details", "reasoning_tokens"):
            self.reasoning_tokens = reasoning
        self.finish_reason = text_at(event, "choices", 0, "finish_reason") or self.finish_reason
        if prompt := count_at(event, "usage", "prompt_tokens"):
            self.prompt_tokens = prompt
            self.cached_tokens = count_at(event, "usage", "prompt_tokens_details", "cached_tokens") or 0
        if drafted := count_at(event, "timings", "draft_n"):
            self.drafted, self.accepted = drafted, count_at(event, "timings", "draft_n_accepted")

    @property
    def first_token_seconds(self) -> float:
        return self.chunks[0].seconds

    @property
    def decode_seconds(self) -> float:
        return self.chunks[-1].seconds - self.chunks[0].seconds

    @property
    def decode_tokens(self) -> int:
        """Those that came after the first chunk, which may itself hold several."""
        first, last = self.chunks[0], self.chunks[-1]
        if first.tokens_so_far and last.tokens_so_far and last.tokens_so_far > first.tokens_so_far:
            return last.tokens_so_far - first.tokens_so_far
        share = first.characters / sum(chunk.characters for chunk in self.chunks)
        most = self.streamed_tokens - (len(self.chunks) - 1)  # every later chunk holds at least one
        return self.streamed_tokens - max(1, min(most, round(share * self.streamed_tokens)))

    @property
    def streamed_tokens(self) -> int:
        """Reasoning that is counted but not shown was over before the first chunk."""
        shown = self.output_tokens - self.reasoning_tokens
        return self.output_tokens if self.streams_reasoning or shown < len(self.chunks) else shown

    @property
    def decode_tok_s(self) -> float:
        return self.decode_tokens / self.decode_seconds

    @property
    def came_at_once(self) -> bool:
        brief = self.decode_seconds < self.first_token_seconds * _BURST_SHARE
        return not self.decode_seconds or (brief and self.decode_tok_s > _BURST_TOK_S)

    @property
    def prefill_tok_s(self) -> float | None:
        fresh = (self.prompt_tokens or 0) - self.cached_tokens
        return fresh / self.first_token_seconds if fresh > 0 else None


def stream_reply(client: Client, body: dict[str, Any]) -> Reply:
    """Raises InputError unless the reply ran to its end and is long enough."""
    reply, done, started = Reply(), False, perf_counter()
    with client.post("/v1/chat/completions", body) as pieces:
        for seconds, line in _lines(pieces, started):
            name, _, data = line.partition(b":")
            if done := name == b"data" and data.strip() == b"[DONE]":
                break
            if name in (b"data", b"error") and data.strip():
                reply.take(_event(client, name, data), seconds)
            if seconds - (reply.chunks[-1].seconds if reply.chunks else 0) > client.timeout:
                raise client.stall()  # keep-alive lines hide a stall from the socket
            if len(reply.chunks) > body["max_tokens"] * _MOST_CHUNKS_PER_TOKEN:
                raise client.failure("ignores max_tokens, so its reply may never end", CHECK_LOG)
    if not reply.output_tokens and reply.finish_reason == "length":
        reply.output_tokens, reply.count_assumed = body["max_tokens"], True
    _check(client, reply, done)
    return reply


def _lines(pieces: Iterable[bytes], started: float) -> Iterator[tuple[float, bytes]]:
    """Each line with its time of arrival. A piece that ends no line gives an empty one."""
    pending = bytearray()
    for piece in pieces:
        seconds = perf_counter() - started
        finished, newline, rest = piece.rpartition(b"\n")
        lines = [b""]
        if newline:
            lines, pending = bytes(pending + finished).split(b"\n"), bytearray()
        pending += rest
        yield from ((seconds, line) for line in lines)
    yield perf_counter() - started, bytes(pending)


def _event(client: Client, name: bytes, data: bytes) -> Any:
    event = parse_json(data)
    if name == b"error" or member(event, "error") or member(event, "object") == "error":
        raise client.failure(f"failed in the middle of a reply ({client.quoted(data)})", CHECK_LOG)
    if not isinstance(event, dict):
        raise client.failure(f"sent a broken event in the middle of a reply ({client.quoted(data)})", CHECK_LOG)
    return event


def _check(client: Client, reply: Reply, done: bool) -> None:
    if reply.finish_reason in ("abort", "error"):
        raise client.failure(f"gave up in the middle of a reply (finish reason {reply.finish_reason})", CHECK_LOG)
    if not done and not reply.finish_reason:
        if reply.chunks:
            raise client.failure("the reply broke off before its end", CHECK_LOG)
        raise client.failure("did not stream a reply", "Check that it is an OpenAI-compatible server.")
    if reply.chunks and not reply.output_tokens:
        raise client.failure("reports no token counts", "Use a version that supports stream_options.include_usage.")
    if reply.output_tokens < FEWEST_TOKENS:
        cause = f"the reply was too short to time ({reply.output_tokens} of at least {FEWEST_TOKENS} tokens)"
        raise client.failure(cause, "Use a chat model, with a context of 1,024 tokens or more.")
    if not reply.chunks:
        raise client.failure("streamed no text", CHECK_LOG)
