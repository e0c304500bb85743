format: 1
cases: app.jsonl
checks: [{id: kind, type: python, value: "stored_rules:kind", baseline: true}]
