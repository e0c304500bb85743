- id: llmgate-nb
  name: llmgate-nb gate
  description: Runs the gates in exports/ on their recordings, with no model call.
  entry: llmgate-nb gate --no-notebook
  args: ["exports/*.gate.yaml"]
  language: python
  # A changed prompt makes a recording stale, so every commit counts.
  always_run: true
  pass_filenames: false
