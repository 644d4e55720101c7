"""Why a model predicts what it does: importances, SHAP values and quantiles."""
