format: 1
cases: app.jsonl
checks: [{type: length, max: 99}]
