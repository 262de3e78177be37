"""Run by test_ray_executor.py inside a network namespace: configs on a real cluster of two nodes."""

import sys

import ray
from ray.cluster_utils import Cluster

import recsandbox
from recsandbox.experiments.report import charts

charts.render = lambda *_: ("", b"")
cluster = Cluster()
try:
    for _ in range(2):
        cluster.add_node(num_cpus=1, object_store_memory=200_000_000, include_dashboard=False)
    ray.init(cluster.address)
    for config in sys.argv[1:]:
        recsandbox.run(config, f"{config}.ray", {"execution.ray": cluster.address})
finally:
    ray.shutdown()
    cluster.shutdown()
