"""Replay: store the app's calls to its services once, and run today's code against them."""
