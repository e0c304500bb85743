"""The gate file, the engine that runs it, and its verdict."""
