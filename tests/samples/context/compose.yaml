# Made up.
x-engine: &engine
  image: lmsysorg/sglang:v9.2.0
services:
  chat:
    image: ghcr.io/acme/chat-page:main
    command: --workers 2
  llm:
    image: vllm/vllm-openai:v9.1.0
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
    environment:
      - HF_TOKEN=hunter2
      - VLLM_API_KEY=hunter2
      - VLLM_USE_FLASHINFER_MOE_FP4=0
    ports:
      - "8000:8000"
    command: >
      --model acme/Tiny-7B-FP8
      --port 8000
      --api-key hunter2
      --enable-prefix-caching
      --speculative-config '{"method": "mtp", "num_speculative_tokens": 3}'
  second:
    <<: *engine
    command: ["python3", "-m", "sglang.launch_server", "--model-path", "acme/Small-3B", "--tp", "2"]
