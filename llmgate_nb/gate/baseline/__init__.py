"""Baselines: compare each input's passes with those that were accepted for it."""
