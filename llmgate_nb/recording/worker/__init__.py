"""The process in which a `function` app runs, and all that watches the app from inside it."""
