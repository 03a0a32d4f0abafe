"""LIME's weights from fewer model calls, by regression adjustment."""
