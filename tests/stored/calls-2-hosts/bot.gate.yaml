format: 1
recording: bot.record.yaml
checks: [{id: answers, type: contains, value: Answer}, {id: two, type: number, column: calls, min: 2, max: 2}]
