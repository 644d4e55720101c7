"""scikit-learn's protocol: the parameters, the fitted attributes, and saving them."""
