"""Getting judgements into a study: by asking judges, or from other tools."""
