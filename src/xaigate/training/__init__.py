"""The classifier's training loop."""
