"""KGAE learns from the phantom set without pairs, and more with them. About five minutes."""

import sys
from pathlib import Path

import polars as pl

SPACE = """
set: {method: kgae}
arms:
  unpaired: {}
  fifth: {pairs.share: 0.2, start_from: unpaired}
  all: {pairs.share: 1, start_from: unpaired}
"""


def test_kgae_reads_the_image_and_pairs_raise_its_lift(run, tmp_path):
    (tmp_path / "shares.yaml").write_text(SPACE)
    medcycle = Path(sys.executable).with_name("medcycle")
    run(medcycle, "sweep", "--space", "shares.yaml", "--preset", "demo", cwd=tmp_path)
    table = pl.read_csv(tmp_path / "runs/tables/shares.csv")
    lift = dict(table.select("row", "findings_lift").rows())
    assert lift["unpaired"] >= 0.25
    assert min(lift["fifth"], lift["all"]) > lift["unpaired"]
