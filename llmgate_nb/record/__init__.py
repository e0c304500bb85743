"""Run the user's app, and keep what it answers."""
