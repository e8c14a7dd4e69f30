"""The command line, search spaces, Ray Tune, Optuna and MLflow."""

import logging
import os

# Users run this beside patient data, so no library may report home. Each reads its switch when it
# is imported, and Ray's workers inherit them.
os.environ.update(
    MLFLOW_DISABLE_TELEMETRY="true", RAY_USAGE_STATS_ENABLED="0", HF_HUB_DISABLE_TELEMETRY="1"
)
# Given a model without safetensors, transformers would ask the hub to convert it.
os.environ["DISABLE_SAFETENSORS_CONVERSION"] = "1"
# They would print through the progress display.
os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "ERROR")
os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
os.environ.setdefault("HF_HUB_VERBOSITY", "error")
# It logs a traceback of each database error that it then raises, such as a full disk's.
logging.getLogger("mlflow.store.db.utils").addFilter(lambda record: not record.exc_info)
