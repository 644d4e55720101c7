"""The compiled engine. It knows arrays only: no estimators, frames or names."""
