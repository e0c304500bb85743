format: 1
inputs: bot.inputs.jsonl
cases: bot.jsonl
function: bot:answer
user: {model: player}
replay: {hosts: [models.invalid]}
