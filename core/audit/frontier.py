"""Measure the defences on embeddings against an audit's strongest attacker."""

from dataclasses import replace

import pandas as pd

from trajleak.core.audit.auditing import AuditRun
from trajleak.core.audit.summary import AuditSummary
from trajleak.core.defences.evaluation import DefenceEvaluator
from trajleak.core.defences.registry import NO_DEFENCE, list_frontier_settings


def measure_audit_frontier(audit: AuditRun, figures: AuditSummary, clip: float) -> pd.DataFrame:
    """Return a row for each defence on embeddings. The first, for none, repeats the verdict.

    Parameters
    ----------
    audit
        An audit that had enough data.
    figures
        ``figures_of(audit)``.
    clip
        The clip norm of the noise.
    """
    assert audit.targets is not None
    evaluator = DefenceEvaluator(
        attacker=replace(audit.threat_models[-1].attacker, config=audit.training_config),
        baseline=audit.get_recipient(figures["strongest"]).selector,
        targets=audit.targets,
        person_ids=audit.person_ids,
        clip_norm=clip,
    )
    all_settings = list_frontier_settings(audit.counts["dim"])
    results = evaluator.evaluate_settings(
        [setting for setting in all_settings if setting.applies_to_embeddings]
    )
    frontier = pd.DataFrame(result.frontier_row for result in results)

    # The audit's bound covers every recipient, including one with no leak but a higher bound.
    is_undefended = frontier["defence"] == NO_DEFENCE
    frontier.loc[is_undefended, "risk_upper_bound"] = figures["risk_upper_bound"]
    frontier.loc[is_undefended, "risk_figure"] = figures["risk_figure"]
    return frontier.assign(understated=figures["inconclusive"] or bool(figures["caveats"]))
