"""From a promptfoo config to a gate, its cases and advisory judges."""
