"""The only code that runs a model on perturbed images."""
