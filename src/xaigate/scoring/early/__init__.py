"""A network's early layers, computed once for each pattern of nearby regions instead of once for each perturbation.

An early position sees only a few regions, so a thousand perturbations show it a few dozen different pictures.
"""
