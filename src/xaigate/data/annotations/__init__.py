"""Outlines drawn in VIA, COCO or LabelMe."""
