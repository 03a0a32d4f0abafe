architecture: nasnetalarge.tf_in1k
