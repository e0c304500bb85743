"""Changing a gate, and telling what a change did."""
