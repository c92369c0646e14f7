"""The Routing page: the cost of an exposure cap to position-based routing."""

from trajleak.app.dashboard.components.render import render_active_tab
from trajleak.app.dashboard.pages.routing import case_study, scores
from trajleak.core.study.study import Study

_SECTIONS = {
    "A taxi's messages": case_study.render_cap_comparison,
    "Play it back": case_study.render_playback,
    "1,000 nodes: speed": scores.render_speed_sweep,
    "1,000 nodes: cap": scores.render_cap_sweep,
    "Run your own": scores.render_live_simulation,
}


def render_page(study: Study) -> None:
    """Render the tabs, and the open section."""
    render_active_tab(_SECTIONS, "view", study)
