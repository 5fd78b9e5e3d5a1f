"""Scores Parquet shards on a local Dask cluster: python examples/dask_shards.py SHARD...

Each shard has the columns `predictions` and `references`. The workers send back only their counts.
"""

import sys

import pyarrow.parquet as pq
from dask.distributed import Client

import ner_schemes


def count_shard(path: str) -> ner_schemes.Counts:
    table = pq.read_table(path, columns=["predictions", "references"])
    return ner_schemes.count(predictions=table["predictions"], references=table["references"])


if __name__ == "__main__":
    with Client(n_workers=2, host="127.0.0.1", dashboard_address=None) as client:
        first, *others = client.gather(client.map(count_shard, sys.argv[1:]))
    print(ner_schemes.format_report(sum(others, first).scores()))
