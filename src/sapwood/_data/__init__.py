"""Tables, targets and criteria in the terms of the core, and the draws of their rows."""
