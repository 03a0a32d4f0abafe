# A control that never asks the model; it must fail the sanity check.
method: xaigate.explainers.edges.Edges
