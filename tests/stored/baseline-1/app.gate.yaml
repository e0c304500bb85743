format: 1
cases: app.jsonl
checks:
  - {id: right, type: equals, value_from: wanted, baseline: true}
