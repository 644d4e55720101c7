"""The loops of importances, SHAP values and quantiles."""
