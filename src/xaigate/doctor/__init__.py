"""Checks of an installation and its surroundings. They create nothing and print no credential."""
