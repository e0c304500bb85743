"""The Case type and the readers of plain-text case files."""
