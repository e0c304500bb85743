"""All reading of older formats, on plain data. Each file has the past of one kind of stored thing."""
