"""Scores of explanations, one to a file."""
