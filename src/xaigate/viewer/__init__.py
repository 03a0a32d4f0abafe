"""The web app behind `xaigate view`."""
