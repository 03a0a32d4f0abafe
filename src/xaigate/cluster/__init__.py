"""A study's stages on a Ray cluster, and what a study will cost. Only `connection` and `pool` import Ray."""
