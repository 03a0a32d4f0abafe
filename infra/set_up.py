"""Makes the buckets, and an MLflow account for the monitor that may move aliases but is no administrator.

Running it again changes nothing.
"""

import os

import boto3
from mlflow.server.auth.client import AuthServiceClient

BUCKETS = ("mlflow", "dvc")
MONITOR, ROLE, WORKSPACE = "monitor", "releaser", "default"


def make_buckets() -> None:
    storage = boto3.client("s3")
    for name in set(BUCKETS) - {bucket["Name"] for bucket in storage.list_buckets()["Buckets"]}:
        storage.create_bucket(Bucket=name)


def make_monitor_account() -> None:
    auth = AuthServiceClient(os.environ["MLFLOW_TRACKING_URI"])
    role = next((role for role in auth.list_roles(WORKSPACE) if role.name == ROLE), None)
    role = role or auth.create_role(WORKSPACE, ROLE, "May promote and roll back any model.")
    if not auth.list_role_permissions(role.id):
        auth.add_role_permission(role.id, "registered_model", "*", "EDIT")
    if not auth.list_role_users(role.id):
        auth.create_user(MONITOR, os.environ["MONITOR_PASSWORD"])
        auth.assign_role(MONITOR, role.id)


if __name__ == "__main__":
    make_buckets()
    make_monitor_account()
