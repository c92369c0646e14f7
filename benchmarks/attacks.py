"""Time `route-search`, `few-shot` and ARA-1 on one of a study's encoders."""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
from timing import time_call

from trajleak.core.attacks import ara1
from trajleak.core.attacks.base import Attack
from trajleak.core.attacks.few_shot import attack as few_shot
from trajleak.core.attacks.route_search import attack as route_search
from trajleak.core.attacks.route_search.scorer import SegmentScorer
from trajleak.core.evaluation.scoring import GroundTruth, score
from trajleak.core.study.attacking import load_or_fit_attack, make_training_config
from trajleak.core.study.keys import Pair
from trajleak.core.study.preparation.auxiliary import KnowledgeBuilder
from trajleak.core.study.strongest import ARA1, FEW_SHOT, ROUTE_SEARCH
from trajleak.core.study.study import Study
from trajleak.models.catalogue import family

SHORT_STEP_MULTIPLIERS = (0.2, 0.4)
LATENCY_SAMPLE_SIZE = 50


def main() -> None:
    """Print training times with the F1 that each reaches, then throughput and latency."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--study", type=Path, required=True)
    parser.add_argument("--model", default="t2vec")
    arguments = parser.parse_args()
    study = Study(arguments.study)
    encoder_key = Pair(arguments.model, 128)
    encoder = family(encoder_key.model).load(study.roads, study.weights(encoder_key))
    embeddings = study.get_embeddings(encoder_key)
    knowledge_builder = KnowledgeBuilder(study, encoder)
    knowledge = knowledge_builder.build_knowledge(ARA1)
    config = make_training_config(study, ARA1)
    ground_truth = GroundTruth(study.roads, study.targets.trips.lines, study.targets.routes)

    def compute_mean_f1(attack: Attack) -> float:
        return score(ground_truth, attack.reconstruct(embeddings), study.blind_scores)["f1"].mean()

    ara1_attack, duration_s = time_call(ara1.fit, knowledge, config)
    print(f"ARA-1: F1 {compute_mean_f1(ara1_attack):.3f} after {duration_s:.0f} s of training")

    offline_attack = route_search.load(study.roads, study.weights(encoder_key, ROUTE_SEARCH))
    for step_multiplier in SHORT_STEP_MULTIPLIERS:
        scorer = SegmentScorer(study.roads, encoder_key.dim)
        short_config = replace(config, step_multiplier=step_multiplier)
        _, duration_s = time_call(scorer.fit, knowledge.pairs, short_config)
        f1 = compute_mean_f1(offline_attack.with_scorer(scorer))
        print(f"route-search, no queries: F1 {f1:.3f} after {duration_s:.0f} s of training")
    for batch in (embeddings, np.tile(embeddings, (10, 1))):
        _, duration_s = time_call(offline_attack.reconstruct, batch)
        rate = len(batch) / duration_s
        print(f"route-search, no queries: {rate:.0f} a second over {len(batch):,} embeddings")

    online_attack = load_or_fit_attack(study, encoder_key, ROUTE_SEARCH, encoder)
    # An untimed first call fills the caches.
    online_attack.reconstruct(embeddings[:1])
    latencies_s = [
        time_call(online_attack.reconstruct, embedding[None])[1]
        for embedding in embeddings[1 : LATENCY_SAMPLE_SIZE + 1]
    ]
    print(f"route-search, one embedding: {1000 * np.quantile(latencies_s, 0.95):.0f} ms (p95)")

    _, duration_s = time_call(few_shot.fit, knowledge_builder.build_knowledge(FEW_SHOT), config)
    print(f"few-shot: fitted in {duration_s:.0f} s")


if __name__ == "__main__":
    main()
