"""Traces, and what other evaluation tools save or return. Reading them imports none of the tools."""
