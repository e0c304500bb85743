"""Try checks on swaps from one variant to another."""
