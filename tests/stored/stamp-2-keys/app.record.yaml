format: 1
inputs: app.inputs.jsonl
cases: app.jsonl
function: stored_app:answer
