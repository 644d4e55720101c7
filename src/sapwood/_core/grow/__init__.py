"""Dividing a node's rows among its branches, and writing nodes down."""
