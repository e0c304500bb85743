"""A rubric that learns from labels and notes."""
