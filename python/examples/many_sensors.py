"""Cleans a Parquet data set of many sensors on a Dask cluster, one sensor to a task.

    python many_sensors.py READINGS CLEANED [SCHEDULER]

READINGS has a directory for each sensor, as `to_parquet(partition_cols=["sensor"])` writes it, with the columns
`time` and `value`. Every worker must see both directories. Without a scheduler's address, a local cluster is used.
"""

import sys
import uuid
from pathlib import Path

import pandas as pd
from distributed import Client, Future

from robust_nw import smooth


def clean_sensor(source: Path, target: Path) -> int:
    """Returns the number of outliers. Dask runs it again if a worker is lost, which does no harm."""
    readings = pd.read_parquet(source)
    # A join would multiply the rows of an index with duplicates.
    cleaned = pd.concat([readings, smooth(readings["value"], readings["time"])], axis=1)
    target.mkdir(parents=True, exist_ok=True)
    # Readers of Parquet skip names that start with a dot, so a file that is half written is never seen.
    temporary_path = target / f".{uuid.uuid4().hex}"
    cleaned.to_parquet(temporary_path)
    temporary_path.replace(target / "cleaned.parquet")
    return int(cleaned["outlier"].sum())


def clean_sensors(client: Client, source: Path, target: Path) -> list[Future]:
    sensors = sorted(source.resolve().glob("*=*"))
    targets = [target.resolve() / sensor.name for sensor in sensors]
    return client.map(clean_sensor, sensors, targets, pure=False)


if __name__ == "__main__":
    with Client(*sys.argv[3:4]) as cluster:
        outliers = cluster.gather(clean_sensors(cluster, Path(sys.argv[1]), Path(sys.argv[2])))
    print(f"{len(outliers)} sensors, {sum(outliers)} outliers")
