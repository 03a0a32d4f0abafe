architecture: inception_v3.tv_in1k
