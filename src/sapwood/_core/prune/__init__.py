"""The pruning rules that must send rows down a tree."""
