format: 1
name: app
gate: app.gate.yaml
judges: [{id: polite, type: python, value: "stored_rules:polite", version: "1"}]
