format: 1
inputs: app.inputs.jsonl
cases: app.jsonl
sources: [answer.sh]
command: sh answer.sh
