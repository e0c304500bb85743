"""Recordings: the recipe, running the app, and the stamp that says whether they are fresh."""
