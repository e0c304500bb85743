"""All reading of older formats. Each file has the past of one kind of stored thing."""
