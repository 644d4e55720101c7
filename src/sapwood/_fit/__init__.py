"""From the arguments of `fit` to pruned trees."""
