# A control: a random value for each cell of a grid.
method: xaigate.explainers.controls.Random
cells: 196
