format: 1
name: app
cases: ../app.jsonl
recording: ../app.record.yaml
min_cases: 3
checks:
  - id: json-schema
    type: json-schema
    value:
      type: object
      required: [category]
    examples:
      pass: ['{"category": "billing"}']
  - id: equals
    type: equals
    path: $.category
    value_from: expected
    known_failures: [b, c]
    examples:
      pass:
        - output: '{"category": "billing"}'
          expected: billing
      fail:
        - output: '{"category": "billing"}'
          expected: bug
