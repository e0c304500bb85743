format: 1
name: app
gate: app.gate.yaml
prices: {ours: [1, 2]}
judges: [{id: polite, type: python, value: "stored_judge:polite", version: "1"}]
