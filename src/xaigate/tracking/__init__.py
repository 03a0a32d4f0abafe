"""The record in MLflow; no other package imports it."""
