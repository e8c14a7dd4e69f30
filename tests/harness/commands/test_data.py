import json

import numpy as np
import polars as pl

from medcycle.model.scoring import similarity


def test_the_training_split_leaves_out_studies_that_are_in_no_split(cli, invented_iu):
    exported = pl.read_csv(
        cli("data", "references", invented_iu, "--split", "train").stdout.encode()
    )
    assert set(exported["patient"]) == {f"CXR{uid}" for uid in range(1, 41)}


def test_similarity_pairs_each_pseudo_report_with_its_own_studys_report(
    cli, invented_iu, monkeypatch
):
    def agree_on_nodules(pseudo_reports, reports, encoder):
        pairs = [
            ("nodule" in a.lower(), "nodule" in b.lower())
            for a, b in zip(pseudo_reports, reports, strict=True)
        ]
        assert (True, True) in pairs
        return np.array([a == b for a, b in pairs])

    monkeypatch.setattr(similarity, "bertscores", agree_on_nodules)
    result = json.loads(cli("data", "similarity", invented_iu, "--split", "train").stdout)
    assert (result["studies"], result["bertscore"]) == (40, 1)
