"""The checks that a model must pass to become champion."""
