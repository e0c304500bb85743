format: 1
recording: app.record.yaml
checks: [{type: length, max: 9}]
