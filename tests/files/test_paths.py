import gzip
import shutil
from pathlib import Path

import pandas as pd
import pytest
from deltalake import DeltaTable, write_deltalake

from plainbayes import DataError

TABLE = {"x": [1.0, 2.0, 3.0], "zip": ["00501", "a/b c", None], "y": ["u", "u", "v"]}


def rows(table):
    return sorted(zip(table["x"], table["zip"], table["y"], strict=True))


@pytest.mark.parametrize("path", ["a=1/t", "a=1/t/*", "a=1/t/**/*.parquet"])
@pytest.mark.parametrize("keys", [["zip"], ["y"], ["y", "zip"]])
def test_partitions_are_columns(read, save, keys, path):
    save("", "a=1/t/_SUCCESS")
    pd.DataFrame(TABLE).to_parquet("a=1/t", partition_cols=keys)
    table = read(None, path)
    assert set(table) == set(TABLE) and rows(table) == rows(TABLE)


def test_partitions_that_are_all_codes_keep_their_zeros(read):
    pd.DataFrame({**TABLE, "zip": ["01", "10", "01"]}).to_parquet("t", partition_cols=["zip", "y"])
    assert sorted(read(None, "t")["zip"]) == ["01", "01", "10"]


@pytest.mark.parametrize("path", ["t", "t/*"])
@pytest.mark.parametrize("name", ["part-00000-c000.snappy.parquet", "000000_0", "data"])
def test_only_a_writers_finished_parts_are_read(read, save, name, path):
    for litter in ("_SUCCESS", f".{name}.crc", "_committed_1", "part-00001"):
        save("", f"t/{litter}")
    pd.DataFrame(TABLE).to_parquet(f"t/{name}")
    pd.DataFrame(TABLE)[:0].to_parquet("t/part-00002.parquet")
    save(Path("t", name).read_bytes(), f"t/_temporary/0/{name}")
    assert read(None, path) == TABLE


def test_parts_in_text_may_be_empty_or_have_no_suffix(read, save):
    save(gzip.compress(b""), "t/part-00000.csv.gz")
    save("x,y\n1,a\n", "t/part-00001")
    save("About these", "t/README.md")
    assert read(None, "t") == {"x": [1], "y": ["a"]}


@pytest.mark.parametrize("keys", [None, ["y"]])
def test_a_delta_table_is_read_without_its_deleted_rows(read, keys):
    write_deltalake("t", pd.DataFrame(TABLE), partition_by=keys)
    write_deltalake("t", pd.DataFrame(TABLE), mode="overwrite", partition_by=keys)
    DeltaTable("t").delete("x = 1")
    assert rows(read(None, "t")) == rows(TABLE)[1:]
    for parts in ("t/**/*.parquet", "t/*"):
        with pytest.raises(DataError, match="belong to the Delta table"):
            read(None, parts)
    shutil.move("t", "lake/t")
    with pytest.raises(DataError, match="belong to the Delta table"):
        read(None, "lake")


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ("_spark_metadata/0", "a Spark stream"),
        ("_delta_log/00000000000000000000.json", "a Delta table that cannot be read"),
        (".hoodie/hoodie.properties", "a Hudi table"),
        ("metadata/v1.metadata.json", "an Iceberg table"),
        ("year=2024/part-00000.csv", "is partitioned"),
    ],
)
def test_other_folders_are_refused_by_name(read, save, other, message):
    save("v1\n", f"t/{other}")
    pd.DataFrame(TABLE).to_parquet("t/part-00000.parquet")
    with pytest.raises(DataError, match=message):
        read(None, "t")
