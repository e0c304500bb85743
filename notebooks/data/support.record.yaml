# How to run the app. `llmgate-nb record` on this file writes support.jsonl and support.calls.jsonl.
format: 1
inputs: support.inputs.jsonl
cases: support.jsonl
function: support_app.assistant:answer
replay:
  services:
    OPENAI_BASE_URL: http://localhost:8080/v1 # Where llama.cpp's llama-server listens by default.
