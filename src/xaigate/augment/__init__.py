"""Augmentations, applied to whole batches on the device."""
