import numpy as np

from trajleak.core.attacks.route_search.endpoint_attack import DensityPeakFinder


def test_peak_maximizes_the_probability_within_200_m_and_not_at_one_point():
    xy = np.array([[0.0, 0], [2000, 0], [2150, 0], [2300, 0]])
    probabilities = np.array([[0.4, 0.2, 0.2, 0.2], [0.7, 0.1, 0.1, 0.1]])
    peaks_xy = DensityPeakFinder(xy).find_peaks(probabilities)
    assert (np.hypot(*(xy[1:] - peaks_xy[0]).T) <= 200).all()
    assert np.hypot(*peaks_xy[1]) < 50
