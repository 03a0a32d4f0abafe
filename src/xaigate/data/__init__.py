"""From users' files to a validated manifest and pixel store."""
