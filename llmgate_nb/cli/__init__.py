"""The llmgate-nb command, a file for each subcommand."""
