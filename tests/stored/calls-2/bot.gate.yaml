format: 1
recording: bot.record.yaml
checks: [{id: answers, type: contains, value: Answer, min_pass_rate: 0.5}]
