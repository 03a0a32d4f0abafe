"""Explanation methods, one to a file."""
