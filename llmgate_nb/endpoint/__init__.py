"""The one client for OpenAI-compatible endpoints."""
