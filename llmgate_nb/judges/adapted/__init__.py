"""Other tools' metrics as judges, a tool to a file. Each imports its tool only when it is called."""
