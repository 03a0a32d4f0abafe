architecture: densenet169.tv_in1k
