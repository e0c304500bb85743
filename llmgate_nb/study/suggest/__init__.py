"""From cases marked good or bad to a few checks, with held-out evidence."""
