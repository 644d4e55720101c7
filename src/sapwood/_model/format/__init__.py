"""The bytes of a model file, which docs/model-format.md describes."""
