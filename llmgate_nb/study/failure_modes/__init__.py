"""Kinds of failure: tags from notes, what catches each kind, and a first judge for one."""
