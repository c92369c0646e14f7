import numpy as np

from trajleak.core.attacks.pooling import evaluate_top_location_inference


def test_pooling_finds_a_home_that_most_single_predictions_miss():
    person_indices = np.repeat([0, 1], 6)
    distances_m = 1000.0 * np.arange(1, 13)
    destinations_xy = np.column_stack([distances_m, distances_m])
    homes_xy = np.repeat([[0.0, 0.0], [500.0, 0.0]], 6, axis=0)
    true_xy = np.stack([homes_xy, destinations_xy], axis=1)
    predicted_xy = -np.stack([destinations_xy, destinations_xy * [1, 2]], axis=1)
    predicted_xy[:2, 0] = 50, 50
    predicted_xy[11] = np.nan
    blind_xy = np.array([450.0, 0.0])

    is_found = evaluate_top_location_inference(person_indices, true_xy, predicted_xy, blind_xy)
    assert is_found.tolist() == [1, 0]
    failed_xy = np.full_like(predicted_xy, np.nan)
    is_found = evaluate_top_location_inference(person_indices, true_xy, failed_xy, blind_xy)
    assert is_found.tolist() == [0, 1]
