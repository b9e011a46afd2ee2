"""Inference servers' logs, read as measurements.

Each format turns its lines into windows (stretches of decoding) and marks the comparable ones.
`stamps` dates them, `starts` says what the server was running, and `summary` reduces them to a few runs.
"""

from spark_updates.readers.format import Format, LineFormat, TextFormat

FORMATS: tuple[Format, ...] = (
    LineFormat("vLLM log", "servers.vllm_log", ("Avg generation throughput", "(APIServer pid=", "vLLM API server")),
    LineFormat("SGLang log", "servers.sglang_log", ("Decode batch", "server_args=", "SGLang Version")),
    LineFormat("Ollama log", "servers.ollama_log", ("source=routes.go", " ollama[", "/.ollama/models/blobs/")),
    TextFormat("ollama ps", "servers.ollama_ps", ("% CPU/GPU",)),
    LineFormat("llama.cpp log", "servers.llama_log", (" eval time = ", "load_model: ")),
)
