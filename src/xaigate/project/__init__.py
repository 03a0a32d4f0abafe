"""A project folder for the user's own data."""
