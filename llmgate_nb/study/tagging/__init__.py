"""Tags for the kinds of failure: from the user, or from a model that groups the notes."""
