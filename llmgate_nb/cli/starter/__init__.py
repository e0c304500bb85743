"""What `llmgate-nb init` writes."""
