architecture: resnetv2_50.a1h_in1k
