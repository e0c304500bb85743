"""Checks that a model reads from the app's prompt and from the labellers' notes."""
