import numpy as np

from trajleak.core.routing.links import UnitDiskLinks
from trajleak.core.routing.scenario import Settings


def test_links_match_brute_force_distances():
    mobility = Settings(n_nodes=40, seconds=20, max_speed_m_s=100).on_field().mobility
    rng = np.random.default_rng(0)
    links = UnitDiskLinks(mobility, 180)
    for time_s in np.sort([0, 3, *rng.uniform(0, 6, 60)]):
        second, fraction = divmod(time_s, 1)
        xy = (1 - fraction) * mobility.xy[int(second)] + fraction * mobility.xy[int(second) + 1]
        for node in range(len(xy)):
            expected = set(np.flatnonzero(np.hypot(*(xy - xy[node]).T) <= 180)) - {node}
            assert sorted(links.find_receivers(node, time_s)) == sorted(expected)
