# Several random operations in a row, at a magnitude from 0 to 30.
method: xaigate.augment.randaugment.RandAugment
operations: 2
magnitude: 9
