"""How the MLflow UI first shows an experiment."""

VIEW_TAGS = {"mlflow.experimentKind": "custom_model_development"}
