"""A workspace: the Delta tables in one folder or one catalog schema."""

import os
import re
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from benchbuilder.errors import ConfigError
from benchbuilder.store.session import get_spark
from benchbuilder.store.tables import Table

_CATALOG_SCHEMA = re.compile(r"[\w-]+\.[\w-]+")
_CONFLICT_TRIES = 5
# Delta's log keeps each file's least and greatest values, where forgetting could not reach them. So only the first
# column, always a key, gets statistics.
_STATS_COLUMNS = "delta.dataSkippingNumIndexedCols"
_ARROW_SCHEMAS: dict[str, pa.Schema] = {}


class Workspace:
    def __init__(self, location: str | os.PathLike[str], spark: SparkSession | None = None) -> None:
        in_catalog = isinstance(location, str) and _CATALOG_SCHEMA.fullmatch(location)
        is_folder = not in_catalog or Path(location).is_dir()
        self.folder = Path(location).expanduser().resolve() if is_folder else None
        self.location = str(self.folder or location)
        if "://" in str(location) or (self.folder and self.folder.is_file()):
            raise ConfigError(f"The workspace {location} is not a folder; give a folder or `catalog.schema`.")
        # Spark would read these as a glob or a variable.
        if re.search(r"[][*?{}`\\]", self.folder.as_posix() if self.folder else ""):
            raise ConfigError(f"The workspace path {self.location} holds one of []*?{{}}`\\; choose another.")
        self._spark = spark

    @property
    def spark(self) -> SparkSession:
        """Started on first use, so that a mistake in the arguments is reported at once."""
        self._spark = self._spark or get_spark()
        return self._spark

    def sql_name(self, table: Table) -> str:
        if self.folder:
            return f"delta.`{self.folder / 'tables' / table.name}`"
        return f"{self._schema_name}.`{table.name}`"

    def exists(self, table: Table) -> bool:
        if self.folder:
            # A writer killed before its first commit leaves the log's folder empty.
            return any((self.folder / "tables" / table.name / "_delta_log").glob("*.json"))
        return self.spark.catalog.tableExists(self.sql_name(table))

    def read(self, table: Table, **equal: str) -> DataFrame:
        """The rows whose columns equal `equal`. A table that was never written is empty."""
        rows = self.spark.table(self.sql_name(table)) if self.exists(table) else self.frame(table, [])
        return rows.where(_all_equal(equal))

    def rows(self, table: Table, **equal: str) -> list[dict[str, Any]]:
        """`read`, on the driver: for slices of bounded size only."""
        return collect(self.read(table, **equal)) if self.exists(table) else []

    def frame(self, schema: Table | str, rows: Iterable[Mapping[str, Any]]) -> DataFrame:
        """Driver rows as a DataFrame, through Arrow. Missing keys are null."""
        columns = schema if isinstance(schema, str) else schema.schema
        if columns not in _ARROW_SCHEMAS:
            empty = self.spark.range(0).selectExpr(f"CAST(NULL AS STRUCT<{columns}>) AS row").select("row.*")
            _ARROW_SCHEMAS[columns] = empty.toArrow().schema
        return self.spark.createDataFrame(pa.Table.from_pylist(list(rows), _ARROW_SCHEMAS[columns]), columns)

    def append(self, table: Table, rows: DataFrame, **constant: str) -> None:
        """Add `rows`, with the columns in `constant` filled in. Appends never conflict with each other."""
        self._write(table, _conform(table, rows, constant).write.mode("append"))

    def replace(self, table: Table, rows: DataFrame, **equal: str) -> None:
        """Swap the slice whose columns equal `equal` for `rows`, in one commit. Those columns are filled in."""
        writer = _conform(table, rows, equal).write.mode("overwrite")
        self._write(table, writer.option("replaceWhere", _all_equal(equal)))

    def insert_missing(self, table: Table, rows: DataFrame, keys: Sequence[str]) -> None:
        """Add the rows whose keys are absent. Of two runs that race for a key, exactly one adds it."""
        self._merge(table, _conform(table, rows, {}), keys, "WHEN NOT MATCHED THEN INSERT *")

    def upsert(self, table: Table, rows: DataFrame, keys: Sequence[str]) -> None:
        """Add `rows`, replacing those with the same keys. Keys must not repeat in `rows`."""
        action = "WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"
        self._merge(table, _conform(table, rows, {}), keys, action)

    def delete(self, table: Table, matching: DataFrame) -> None:
        """Remove the rows that equal a row of `matching` in all of its columns."""
        if self.exists(table):
            self._merge(table, matching.distinct(), matching.columns, "WHEN MATCHED THEN DELETE")

    def update(self, table: Table, matching: DataFrame, assignments: str) -> None:
        """Apply SQL `assignments` to the rows, there called `stored`, that `delete` would remove."""
        if self.exists(table):
            self._merge(
                table, matching.distinct(), matching.columns, f"WHEN MATCHED THEN UPDATE SET {assignments}"
            )

    @property
    def _schema_name(self) -> str:
        return ".".join(f"`{part}`" for part in self.location.split("."))

    def _write(self, table: Table, writer: Any) -> None:
        if self.folder:
            writer.format("delta").option(_STATS_COLUMNS, 1).save(str(self.folder / "tables" / table.name))
            return
        if not self.exists(table):
            if not self.spark.catalog.databaseExists(self._schema_name):
                self.spark.sql(f"CREATE SCHEMA IF NOT EXISTS {self._schema_name}")
            self.spark.sql(
                f"CREATE TABLE IF NOT EXISTS {self.sql_name(table)} ({table.schema}) "
                f"USING DELTA TBLPROPERTIES ('{_STATS_COLUMNS}' = '1')"
            )
        writer.format("delta").saveAsTable(self.sql_name(table))

    def _merge(self, table: Table, rows: DataFrame, keys: Sequence[str], action: str) -> None:
        same = " AND ".join(f"stored.`{key}` <=> given.`{key}`" for key in keys)
        for tries_left in reversed(range(_CONFLICT_TRIES)):
            try:
                if not self.exists(table):
                    self.append(table, self.frame(table, []))
                with self._view(rows) as view:
                    self.spark.sql(
                        f"MERGE INTO {self.sql_name(table)} stored USING {view} given ON {same} {action}"
                    )
                return
            except Exception as error:
                # Delta's conflict classes differ between Spark, Connect and Databricks; their codes do not.
                if not (
                    tries_left
                    and re.search("DELTA_(CONCURRENT|PROTOCOL_CHANGED|METADATA_CHANGED)", str(error))
                ):
                    raise

    @contextmanager
    def _view(self, rows: DataFrame) -> Iterator[str]:
        name = f"benchbuilder_{uuid.uuid4().hex}"
        rows.createTempView(name)
        try:
            yield name
        finally:
            self.spark.catalog.dropTempView(name)


def collect(rows: DataFrame) -> list[dict[str, Any]]:
    """A bounded DataFrame as plain dicts. Times are aware; a map is a list of pairs."""
    return rows.toArrow().to_pylist()


def _conform(table: Table, rows: DataFrame, constant: Mapping[str, str]) -> DataFrame:
    filled = rows.withColumns({name: F.lit(value) for name, value in constant.items()}) if constant else rows
    return filled.selectExpr(
        *(f"CAST(`{name}` AS {kind}) AS `{name}`" for name, kind in table.columns.items())
    )


def _all_equal(equal: Mapping[str, str]) -> str:
    """`replaceWhere` takes SQL text. Written in hex, a user's value cannot be read as anything but a value."""
    tests = [f"`{name}` = CAST(X'{value.encode().hex()}' AS STRING)" for name, value in equal.items()]
    return " AND ".join(tests) or "true"
