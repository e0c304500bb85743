"""A review as one HTML page that needs no network, and no package beyond the base install."""
