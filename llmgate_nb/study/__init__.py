"""Judgements, labels, statistics and export."""
