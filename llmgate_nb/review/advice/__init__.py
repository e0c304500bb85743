"""The judges' advice on a change: asking for it, storing it beside the gate, and comparing two sides."""
