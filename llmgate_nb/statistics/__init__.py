"""What the judgements and labels show. A file for each question."""
