"""The table of each attacker's exposure rate on one release of points."""

from markupsafe import Markup

from trajleak.app.dashboard.components.palette import LAYER_STYLES
from trajleak.app.dashboard.components.templating import load_macros
from trajleak.core.exposure.attackers import AttackerName
from trajleak.core.exposure.strategies import ReleaseResult

_ATTACKER_DESCRIPTIONS: dict[AttackerName, str] = {
    "path": "knows the way, but not the timing",
    "roads": "takes the quickest route between points",
    "gp": "bends through them (Gaussian process)",
    "lines": "joins the dots at a steady speed",
}


def format_attacker_table(release: ReleaseResult, cap: float) -> Markup:
    """Return a bar for each attacker that scored `release`, with a line at `cap`."""
    rows = [
        (LAYER_STYLES[name], description, release.rates[name])
        for name, description in _ATTACKER_DESCRIPTIONS.items()
        if name in release.rates
    ]
    return load_macros("exposure").attacker_table(rows, cap)
