"""The output of benchmark tools."""

from spark_updates.readers.format import Format, TextFormat

FORMATS: tuple[Format, ...] = (
    TextFormat("serving-text", "benchmarks.serving_text", ("Serving Benchmark Result", "oken throughput (tok/s)")),
    TextFormat("vllm-serve-json", "benchmarks.vllm_serve_json", ("tokenizer_id", "model_id")),
    TextFormat("sglang-jsonl", "benchmarks.sglang_jsonl", ("sharegpt_output_len", "tokens_retokenized")),
)
