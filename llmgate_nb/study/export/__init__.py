"""From chosen checks to a gate file and its advisory file."""
