# How `llmgate-nb record` runs your app. Paths are relative to this file.
format: 1
inputs: app.inputs.jsonl
cases: app.jsonl

# Every file that shapes the outputs. When one changes, the gate asks for a new recording.
sources: [../prompts]

# Keep one way to call the app.
prompt: ../prompts/app.txt
model: gpt-4.1-mini
# function: my_app:answer        # takes a case, returns the output
# command: node ../answer.js     # a JSON case on standard input, the output on standard output
# url: http://localhost:8000/answer
