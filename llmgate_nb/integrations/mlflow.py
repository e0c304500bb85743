"""Nightly runs in an MLflow store: an experiment for each gate, and a run for each date."""

import datetime
import math
import re
from pathlib import Path
from typing import Any

from ..common.errors import LlmgateError
from ..common.extras import needs
from ..common.jsontext import clip, fingerprint
from ..common.secrets import storable

_DATE_TAG = "llmgate.date"
_DAY = 86_400_000


def log_night(
    *,
    store: str,
    gate: str,
    date: datetime.date,
    parameters: dict[str, str],
    metrics: dict[str, float],
    report: Path | None,
    broken: bool,
) -> None:
    """Log one night, in place of any earlier run of that date. A broken night has no metrics, and replaces none.

    `store` is a tracking URI, or the path of an SQLite file or of the folder for one.
    """
    with needs("mlflow"):
        from mlflow import MlflowClient
        from mlflow.entities import Metric, Param
    if not store.strip():
        raise LlmgateError("name an MLflow store: a folder, an SQLite file or a tracking URI")
    # Dated by the night, not the clock, so that a night run again keeps its place in a chart.
    day = (date - datetime.date(1970, 1, 1)).days
    noon = day * _DAY + _DAY // 2
    points = [
        Metric(_name(name), value, noon, day)
        for name, value in metrics.items()
        if not broken and math.isfinite(value)
    ]
    settings = [Param(_name(name), clip(value, 5000)) for name, value in parameters.items()]
    try:
        uri, artifacts = _place(store)
        client = MlflowClient(tracking_uri=uri)
        experiment = _experiment(client, gate, artifacts)
        earlier = client.search_runs([experiment], f"tags.`{_DATE_TAG}` = '{date}'")
        if broken and earlier:
            return
        run = client.create_run(experiment, noon, {_DATE_TAG: str(date)}, str(date)).info.run_id
        try:
            client.log_batch(run, metrics=points, params=settings, synchronous=True)
            if report:
                client.log_artifact(run, str(report))
            client.set_terminated(run, "FAILED" if broken else "FINISHED", end_time=noon)
        except BaseException:
            client.delete_run(run)
            raise
        for old in earlier:
            client.delete_run(old.info.run_id)
    except Exception as error:  # Each kind of store has errors of its own.
        problem = re.sub(r"://[^/@\s]*@", "://", f"MLflow store {store}: {error}")
        raise LlmgateError(storable(problem)) from None


def _place(store: str) -> tuple[str, Path | None]:
    """The URI, and for SQLite a folder beside it: MLflow would put reports under the current one."""
    if store.startswith("sqlite:///") and "?" not in store:
        path = Path(store.removeprefix("sqlite:///"))
    elif store == "databricks" or re.match(r"[a-z][\w+.-]+:/", store):
        return store, None
    else:
        path = Path(store).expanduser()
        if not path.is_file() and path.suffix not in (".db", ".sqlite", ".sqlite3"):
            path /= "mlflow.db"
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    return f"sqlite:///{path.as_posix()}", path.parent / "mlartifacts"


def _experiment(client: Any, gate: str, artifacts: Path | None) -> str:
    found = client.get_experiment_by_name(gate)
    if found is None:
        return str(client.create_experiment(gate, artifacts and artifacts.as_uri()))
    if found.lifecycle_stage != "active":
        raise LlmgateError(
            f"the experiment {gate} was deleted; restore it, or clear it with `mlflow gc`"
        )
    return str(found.experiment_id)


def _name(name: str) -> str:
    """MLflow takes few signs, and only names that are plain paths. A hash keeps changed ones apart."""
    parts = (re.sub(r"[^\w. -]|^\.+|^$", "_", part) for part in name.split("/"))
    safe = "/".join(parts)[:240].rstrip("/")
    return name if safe == name else f"{safe}-{fingerprint(name)[:6]}"
