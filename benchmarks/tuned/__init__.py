"""The tuned forest beside gradient boosting: held-out losses and costs on real tables."""
