# How llmgate-nb runs your app. Paths are relative to this file.
format: 1
inputs: app.inputs.jsonl
cases: app.jsonl

# Put your app here, as module:name. It takes a case and returns the output.
function: starter_app:answer
# Or, in any language: a JSON case on standard input, and the output on standard output.
# command: node ../answer.js

# `record` stores the app's calls to these services. The gate runs the app against them, with no key.
replay:
  services: # The variable from which the app reads an address, and the real address.
    OPENAI_BASE_URL: https://api.openai.com/v1
    # ANTHROPIC_BASE_URL: https://api.anthropic.com
    # GOOGLE_GEMINI_BASE_URL: https://generativelanguage.googleapis.com
  # Addresses that are written in the app's code, or in a library.
  # hosts: [api.tavily.com]
  # Functions with effects, such as a payment or a database. Their results are stored too.
  # functions: [shop.payments:charge]
  # What the app may really do in every run. `record` prints the line that it needs.
  # allow: {files: [../logs/]}
