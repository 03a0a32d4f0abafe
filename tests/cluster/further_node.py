"""A node that joins the head at argv[1], started as by ray.cluster_utils. `ray start` joins none on loopback."""

import signal
import sys

from ray._private.node import Node
from ray._private.parameter import RayParams

if __name__ == "__main__":
    sizes = {"num_cpus": 1, "num_gpus": 0, "resources": {"TPU": 0}, "object_store_memory": 80_000_000}
    ports = {"min_worker_port": 0, "max_worker_port": 0, "node_manager_port": 0}
    node = Node(RayParams(gcs_address=sys.argv[1], include_log_monitor=False, **sizes, **ports), head=False)
    print("Ray runtime started.")
    signal.pause()
