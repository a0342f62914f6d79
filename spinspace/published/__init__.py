"""The estimators as the papers give them."""
