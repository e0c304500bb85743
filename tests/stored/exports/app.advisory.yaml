format: 1
name: app
gate: app.gate.yaml
judges:
  - id: right
    type: rubric
    criteria: The category fits.
    model: m
    threshold: 0.5
    why: No flip seen in 2 runs on 3 cases; up to 70.8% of such cases may still flip.
checks: []
