"""The design of the study, and the verdicts that follow from made-up runs."""

import numpy as np
import pandas as pd
import pytest

from wq_pipeline.study import findings
from wq_pipeline.study.design import PUBLISHED, Design

CLAIMS = (
    findings.RANKING,
    findings.ABLATION,
    findings.SPEED,
    findings.DOWNSTREAM,
    findings.RECURRENT,
    findings.DIRECT,
)


def test_the_default_design_is_the_papers():
    runs = Design().runs(["tp"], ["persistence", "river", "esrg_gru"], 0)

    def entries(horizon):
        return {run.entry for run in runs if run.horizon == horizon} - {"persistence", "river"}

    def both(*models):
        return {*models, *(f"{model} + upstream" for model in models)}

    assert len(set(runs)) == len(runs)
    assert entries("4h") == both("svr", "knn", "xgboost", "rnn_ims", "lstm_ims", "gru_ims")
    assert entries("2d") == both("patchtst", "dlinear", "rnn_ims", "lstm_ims", "gru_ims")
    assert entries("1d") == entries("3d") == {"gru", "gat_gru", "esrg_gru"}
    assert entries("7d") - entries("1d") == {"esrg_gru + distance graph", "esrg_gru + MSE loss"}
    assert {run.model for run in runs if run.seed == 2} == set(PUBLISHED) - {"svr", "knn"}


def verdicts(design, quality, seed_noise=0.001, day_noise=0.01, slow_s=30):
    """Of runs whose error is `quality` for their entry, or else 1, and that are better downstream."""
    random, tables = np.random.default_rng(0), {"runs": [], "scores": [], "shares": []}
    for run in design.runs(["tp"], [], 0):
        labels = run._asdict() | {"entry": run.entry}
        error = quality.get(run.entry, 1) + random.normal(0, seed_noise)
        days = np.repeat(np.random.default_rng(len(run.entry)).normal(0, day_noise, 10), 20)
        daily = error + days - days.mean()
        shares = dict.fromkeys(["z_mse", "relative_mae", "tdi"], daily) | {"nse": 1 - daily}
        tables["shares"].append(pd.DataFrame(labels | shares | {"issued_at": range(200)}))
        tables["runs"].append(pd.DataFrame([labels | {"training_s": 1, "one_by_one_s": slow_s}]))
        for by, name, growth in ("all", "all", 1), ("lead", "1", 1), ("lead", "2", 1.5):
            scores = dict.fromkeys(findings.METRICS, error * growth) | {"nse": [0.1, 0.2, 0.8, 0.9]}
            stations = {"station": list("abcd"), "reach": ["upper", "upper", "lower", "lower"]}
            tables["scores"].append(pd.DataFrame(labels | scores | stations | {"by": by, "slice": name}))
    found = findings.findings({name: pd.concat(parts) for name, parts in tables.items()})
    return dict(found["claims"][["claim", "claim_verdict"]].to_numpy()), found["summary"]


def test_claims_hold_where_the_runs_bear_them_out():
    found, summary = verdicts(
        Design(seeds=2), {"esrg_gru": 0.5, "gat_gru": 0.7, "lstm_ims": 0.7, "patchtst": 0.5}
    )

    assert found == dict.fromkeys(CLAIMS, "held")
    assert summary.query("slice == '2'").mse_growth.to_numpy() == pytest.approx(0.5)


def test_one_contrary_comparison_sinks_a_claim():
    found, _ = verdicts(
        Design(["esrg_gru", "gat_gru", "gru"], ["7d"]), {"esrg_gru": 0.5, "gru": 0.7}, slow_s=5
    )

    assert found[findings.RANKING] == found[findings.SPEED] == "did not hold"
    assert findings.DIRECT not in found


@pytest.mark.parametrize("noise", [{"seed_noise": 0.3}, {"day_noise": 1}])
def test_a_lead_within_the_noise_of_seeds_or_of_days_is_undecided(noise):
    found, _ = verdicts(Design(["patchtst", "gru_ims"], ["2d"]), {"patchtst": 0.8}, **noise)

    assert found == {findings.DIRECT: "undecided"}
