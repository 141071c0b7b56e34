"""Reads and writes Parquet without gale.

lake.py sql QUERY     prints DuckDB's rows, one JSON list a line
lake.py arrow FOLDER  prints the number of rows that pyarrow finds, and their schema
lake.py write FOLDER  writes the same rows in many ways, and prints those as gale should
"""

import base64
import datetime
import decimal
import json
import random
import sys
import uuid
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

UTC = datetime.timezone.utc
SCHEMA = pa.schema(
    [
        pa.field("n", pa.int64(), nullable=False),
        ("small", pa.int8()),
        ("unsigned", pa.uint64()),
        ("word", pa.uint32()),
        ("flag", pa.bool_()),
        ("real", pa.float64()),
        ("single", pa.float32()),
        ("text", pa.string()),
        ("blob", pa.binary()),
        ("price", pa.decimal128(9, 2)),
        ("wide", pa.decimal128(38, 10)),
        ("day", pa.date32()),
        ("at", pa.timestamp("us", "UTC")),
        ("clock", pa.time64("us")),
        ("id", pa.uuid()),
        ("tags", pa.list_(pa.string())),
        ("grid", pa.list_(pa.list_(pa.int32()))),
        ("attributes", pa.map_(pa.string(), pa.list_(pa.int64()))),
        ("items", pa.list_(pa.struct([("sku", pa.string()), ("size", pa.struct([("w", pa.int32())]))]))),
    ]
)
WAYS: dict[str, dict[str, Any]] = {
    "snappy": {"write_page_checksum": True},
    "plain": {"compression": "none", "use_dictionary": False, "row_group_size": 70},
    "gzip": {"compression": "gzip", "data_page_version": "2.0", "data_page_size": 200, "write_batch_size": 20},
    "brotli": {"compression": "brotli", "compression_level": 1, "store_decimal_as_integer": True},
    "legacy": {"compression": "lz4", "use_deprecated_int96_timestamps": True, "use_compliant_nested_type": False},
    "fallback": {"dictionary_pagesize_limit": 100, "write_batch_size": 20},
    "deltas": {
        "compression": "zstd",
        "use_dictionary": False,
        "data_page_version": "2.0",
        "column_encoding": {
            "n": "DELTA_BINARY_PACKED",
            "small": "DELTA_BINARY_PACKED",
            "unsigned": "DELTA_BINARY_PACKED",
            "text": "DELTA_BYTE_ARRAY",
            "wide": "DELTA_BYTE_ARRAY",
            "blob": "DELTA_LENGTH_BYTE_ARRAY",
            "real": "BYTE_STREAM_SPLIT",
            "word": "BYTE_STREAM_SPLIT",
        },
    },
}


def maybe(value: Any) -> Any:
    return None if random.random() < 0.2 else value


def some(make: Any) -> Any:
    return maybe([maybe(make()) for _ in range(random.randrange(4))])


def row(n: int) -> dict[str, Any]:
    return {
        "n": n,
        "small": maybe(random.randrange(-128, 128)),
        "unsigned": maybe(random.randrange(2**64)),
        "word": maybe(random.randrange(2**32)),
        "flag": maybe(random.random() < 0.5),
        "real": maybe(random.randrange(-999, 999) + 0.125),
        "single": maybe(random.randrange(999) + 0.5),
        "text": maybe(f"zoë {n // 3}"),
        "blob": maybe(random.randbytes(n % 7)),
        "price": maybe(decimal.Decimal(random.randrange(-99999, 99999)).scaleb(-2)),
        "wide": maybe(decimal.Decimal(f"{random.randrange(-(10**37), 10**37)}e-10")),
        "day": maybe(datetime.date(1900, 1, 1) + datetime.timedelta(days=97 * n)),
        "at": maybe(datetime.datetime(1960, 1, 1, 0, 0, 0, 7, UTC) + datetime.timedelta(hours=2001 * n)),
        "clock": maybe(datetime.time(n % 24, 5, 6, 7)),
        "id": maybe(uuid.UUID(int=random.getrandbits(128))),
        "tags": some(lambda: random.choice("abc")),
        "grid": some(lambda: some(lambda: n)),
        "attributes": maybe({key: some(lambda: n) for key in "xyz"[: n % 4]}),
        "items": some(lambda: {"sku": maybe("s"), "size": maybe({"w": maybe(n)})}),
    }


def shown(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{json.dumps(key)}:{shown(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(shown, value)) + "]"
    if isinstance(value, decimal.Decimal):
        return f"{value:f}"
    if isinstance(value, bytes):
        value = base64.b64encode(value).decode()
    elif isinstance(value, datetime.datetime):
        value = value.isoformat().replace("+00:00", "Z")
    elif isinstance(value, datetime.date):
        value = f"{value}T00:00:00Z"
    return json.dumps(value, default=str)


def connect() -> Any:
    return duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1})


def write(folder: str) -> None:
    random.seed(1)
    rows = [row(n) for n in range(300)]
    stored = [{**r, "id": r["id"] and r["id"].bytes} for r in rows]
    table = pa.Table.from_pylist(stored, SCHEMA)
    for name, options in WAYS.items():
        pq.write_table(table, f"{folder}/{name}.parquet", **options)
    for version in ("v1", "v2"):
        connect().sql(
            f"COPY (FROM '{folder}/snappy.parquet') TO '{folder}/{version}.parquet' (PARQUET_VERSION {version})"
        )
    print("\n".join(map(shown, rows)))


command, argument = sys.argv[1:]
if command == "sql":
    print("\n".join(json.dumps(r, default=str, ensure_ascii=False) for r in connect().sql(argument).fetchall()))
elif command == "arrow":
    found = pq.read_table(argument)
    print(found.num_rows, found.schema)
else:
    write(argument)
