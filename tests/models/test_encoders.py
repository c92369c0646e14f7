"""The contract that every built-in encoder satisfies."""

from dataclasses import replace

import numpy as np
import pytest

from helpers.factories import make_trips
from trajleak.core.encoders.base import EncoderTrainingData
from trajleak.core.nn.config import TrainingConfig
from trajleak.core.study.keys import Pair
from trajleak.core.trips.collection import Trips
from trajleak.models.catalogue import MODEL_NAMES, family

parametrize_models = pytest.mark.parametrize("model", MODEL_NAMES)


def load_encoder(study, model):
    return family(model).load(study.roads, study.weights(Pair(model, 32)))


@parametrize_models
def test_embedding_is_independent_of_the_batch(study, model):
    encoder = load_encoder(study, model)
    trips = study.targets.trips
    batched = encoder.embed(trips)
    individual = np.concatenate([encoder.embed(trips.take([index])) for index in range(len(trips))])
    np.testing.assert_allclose(individual, batched, atol=2e-5)
    assert batched.std(axis=0).mean() > 1e-2


@parametrize_models
def test_stored_encoder_reproduces_the_stored_embeddings(study, model):
    embeddings = load_encoder(study, model).embed(study.targets.trips)
    np.testing.assert_allclose(study.get_embeddings(Pair(model, 32)), embeddings, atol=2e-5)


@parametrize_models
def test_training_lowers_the_validation_loss(study, model):
    losses = study.get_record(Pair(model, 32))["history"]["losses"]
    assert losses[-1] < 0.98 * losses[0]


@parametrize_models
def test_degenerate_trips_get_finite_embeddings(study, model):
    single_point = [(0, 0)]
    outside_city = [(9e4, 9e4), (9e4, 9.1e4)]
    very_long = [(x % 2000 - 1000, 3 * (x // 2000)) for x in range(0, 60_000, 50)]
    untimed_trips = make_trips([(0, 0), (400, 0)], interval_s=np.nan)
    trips = Trips.concatenate([make_trips(single_point, outside_city, very_long), untimed_trips])
    embeddings = load_encoder(study, model).embed(trips)
    assert embeddings.shape == (4, 32)
    assert np.isfinite(embeddings).all()


@parametrize_models
def test_seed_determines_the_embeddings(study, model):
    trips = study.validation.trips

    def train_and_embed(seed):
        config = TrainingConfig(step_multiplier=0.005, seed=seed, device="cpu")
        encoder, _ = family(model).fit(EncoderTrainingData(study.roads, trips, trips), 16, config)
        return encoder.embed(trips)

    embeddings = train_and_embed(seed=0)
    np.testing.assert_allclose(train_and_embed(seed=0), embeddings, atol=5e-3)
    assert np.abs(train_and_embed(seed=1) - embeddings).max() > 0.1


@parametrize_models
@pytest.mark.parametrize(("delay_s", "duration_factor"), [(9e4, 1.0), (0, 0.5)])
def test_only_start_depends_on_timestamps(study, model, delay_s, duration_factor):
    encoder = load_encoder(study, model)
    trips = study.targets.trips.take([0])
    departure_s = trips.times_s[0]
    times_s = departure_s + delay_s + duration_factor * (trips.times_s - departure_s)
    retimed_embedding = encoder.embed(replace(trips, times_s=times_s))
    assert np.array_equal(encoder.embed(trips), retimed_embedding) is (model != "start")


@pytest.mark.parametrize(("model", "key"), [("neutraj", "memory"), ("start", "fact_turn_shares")])
def test_stored_buffer_affects_the_embeddings(study, model, key):
    weights = study.weights(Pair(model, 32))
    ablated_encoder = family(model).load(study.roads, weights | {key: np.zeros_like(weights[key])})
    ablated_embeddings = ablated_encoder.embed(study.targets.trips)
    assert np.abs(ablated_embeddings - study.get_embeddings(Pair(model, 32))).max() > 1e-3
