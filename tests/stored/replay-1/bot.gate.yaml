format: 1
recording: bot.record.yaml
checks: [{id: answers, type: contains, path: "$[0]", value: Answer}]
