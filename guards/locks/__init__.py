"""Moving pins in locks. We choose the pins, cargo settles the graph, and we read it back."""
