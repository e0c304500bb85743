format: 1
name: support
gate: support.gate.yaml
judges:
  - id: helpful
    type: rubric
    criteria: The reply answers the customer's question, and everything in it agrees with the passage.
    model: SmolLM2-1.7B-Instruct
    temperature: 0.7
    max_tokens: 120
    structured: true
    threshold: 0.5
    why: Flipped on 72 of 224 cases in 5 runs.
  - id: sticks_to_passage
    type: python
    value: support_judges:sticks_to_passage
    version: '1'
    threshold: 0.6
    why: No flip seen in 5 runs on 224 cases; up to 1.6% of such cases may still flip.
checks: []
