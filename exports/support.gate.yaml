format: 1
name: support
cases: ../notebooks/data/support.jsonl
recording: ../notebooks/data/support.record.yaml
min_cases: 224
checks:
  - id: shape
    type: json-schema
    value:
      type: object
      required: [category, reply]
      properties:
        category:
          type: string
        reply:
          type: string
      additionalProperties: false
    why: The ticket system parses the output.
    examples:
      pass: ['{"category": "technical", "reply": "iOS 16 or later."}']
  - id: category
    type: one-of
    path: $.category
    value: [billing, account, delivery, technical]
    why: Each category is a queue; there are no others.
    examples:
      pass: ['{"category": "technical", "reply": "iOS 16 or later."}']
  - id: right-queue
    type: equals
    path: $.category
    value_from: expected
    why: A ticket in the wrong queue waits for days.
    examples:
      pass:
        - output: '{"category": "technical", "reply": "iOS 16 or later."}'
          expected: technical
  - id: brief
    type: word-count
    path: $.reply
    max: 30
    min_pass_rate: 0.839
    why: Replies are read on a phone.
    examples:
      pass: ['{"category": "technical", "reply": "iOS 16 or later."}']
      fail:
        - '{"category": "billing", "reply": "The Plus plan costs $6 per month or $60 per year. It includes 200 GB of photo storage and 10 free prints each month. There is no student price for Plus."}'
  - id: no-placeholder
    type: regex
    value: \{\{.*?\}\}|\[(?i:your|insert)\b
    negate: true
    why: A customer must never see a template.
    examples:
      pass: ['{"category": "technical", "reply": "iOS 16 or later."}']
