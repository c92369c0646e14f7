"""Widgets that select a trip, an encoder, an attack, a cap and the visible layers."""

import math
import re
from collections.abc import Callable, Sequence

import numpy as np
import streamlit as st

from trajleak.app.dashboard.components.display import apply_css
from trajleak.app.dashboard.components.maps import LayerRow
from trajleak.app.dashboard.components.palette import LAYER_STYLES, get_model_style, sort_models
from trajleak.app.dashboard.components.render import create_control_row
from trajleak.app.dashboard.components.text import NO_ATTACK_MARKDOWN
from trajleak.core.attacks.divisions import MAX_PART_COUNT, PART_COUNTS
from trajleak.core.study.analysis.experiments import select_default_dim
from trajleak.core.study.case import Case, RankPosition, pick
from trajleak.core.study.keys import AttackKey, Pair
from trajleak.core.study.strongest import rank_main_attacks
from trajleak.core.study.study import Study

_RANK_POSITION_HELP: dict[RankPosition, str] = {
    "best": "The attacker's best case: the trip of which most is recovered.",
    "typical": "The trip half way between the attacker's best and worst cases.",
    "worst": "The attacker's worst case: the trip of which least is recovered.",
}


def select_case(study: Study) -> Case:
    """Render the selectors for the trip, the encoder and ARA-2's k, and return their case."""
    with create_control_row():
        trip_controls = create_control_row("xsmall", "content")
        encoder_key = select_encoder(study.encoder_keys)
        part_count = st.segmented_control(
            "ARA-2's parts, k",
            PART_COUNTS,
            default=MAX_PART_COUNT,
            required=True,
            key="k",
            bind="query-params",
            help="ARA-2 divides a trip into k parts, and places the k + 1 points that bound them.",
        )
        with trip_controls:
            target_index = select_ranked_trip(study, encoder_key)
    return Case(study, encoder_key, target_index, part_count or MAX_PART_COUNT)


def select_encoder(encoder_keys: Sequence[Pair]) -> Pair:
    """Render a model selector and, if any model has several dimensions, a dimension selector."""
    models = sort_models(key.model for key in encoder_keys)
    selected_model = st.segmented_control(
        "Model",
        models,
        default=models[0],
        format_func=lambda name: get_model_style(name).label.replace("_", r"\_"),
        required=True,
        key="model",
        persist_state="session",
        bind="query-params",
        help="The encoder: a network that turns a trip into a list of numbers, its embedding.",
    )
    model = selected_model or models[0]
    dims = sorted(key.dim for key in encoder_keys if key.model == model)
    if len(encoder_keys) == len(models):
        return Pair(model, dims[0])
    dim = st.segmented_control(
        "Dimension",
        dims,
        default=select_default_dim(dims),
        required=True,
        key="dim",
        persist_state="session",
        bind="query-params",
        help="How many numbers an embedding has. They are all that the attacker sees of the trip.",
    )
    return Pair(model, dim or select_default_dim(dims))


def select_ranked_trip(study: Study, encoder_key: Pair) -> int:
    """Render `select_trip` with Best, Typical and Worst buttons, and return the target index."""
    attack_keys = rank_main_attacks(study, encoder_key)

    def find_ranked_index(position: RankPosition) -> int:
        return pick(study, encoder_key, attack_keys[0], position) if attack_keys else 0

    def set_ranked_trip(position: RankPosition) -> None:
        _set_selected_trip(study, find_ranked_index(position))

    target_index = select_trip(study, lambda: find_ranked_index("typical"))
    for position, help_text in _RANK_POSITION_HELP.items():
        st.button(
            position.title(),
            on_click=set_ranked_trip,
            args=(position,),
            help=help_text,
            disabled=not attack_keys,
        )
    return target_index


def select_trip(study: Study, get_default_index: Callable[[], int], key: str = "trip") -> int:
    """Render the list of targets and a Random button, and return the selected target's index.

    `get_default_index` is called only if neither the session nor the URL names a target.
    """
    trip_ids = study.targets.trips.ids.tolist()
    if st.query_params.get(key) not in trip_ids:
        session_id = st.session_state.get(key)
        index = trip_ids.index(session_id) if session_id in trip_ids else get_default_index()
        # After the first run, this assignment also writes the trip to the URL. That matters for a
        # default trip, which depends on the model.
        _set_selected_trip(study, index, key)
    trip_id = st.selectbox(
        get_trip_label(study),
        trip_ids,
        # Streamlit omits a widget's default from the URL, so no trip may be the widget's default.
        index=None,
        required=True,
        key=key,
        bind="query-params",
        persist_state="session",
        width=215,
    )
    if trip_id is None:
        # The browser's Back button restored a URL without `key`. The next run selects the default.
        st.rerun()
    random_index = int(np.random.default_rng().integers(len(trip_ids)))
    st.button(
        "Random", on_click=_set_selected_trip, args=(study, random_index, key), help="Any trip."
    )
    return trip_ids.index(trip_id)


def get_trip_label(study: Study) -> str:
    """Return the label of a trip selector."""
    return "Simulated trip" if study.is_simulated else "Trip"


def _set_selected_trip(study: Study, target_index: int, key: str = "trip") -> None:
    st.session_state[key] = study.targets.trips.ids[target_index]


def select_attack(
    study: Study, encoder_key: Pair, key: str, default_index: int = 0
) -> AttackKey | None:
    """Render the list of the main attacks on an encoder, or a notice and None if there are none."""
    options = {
        f"{LAYER_STYLES[attack.method].label}, {attack.queries or 'unlimited'} queries": attack
        for attack in rank_main_attacks(study, encoder_key)
    }
    if not options:
        st.info(NO_ATTACK_MARKDOWN)
        return None
    index = min(default_index, len(options) - 1)
    label = st.selectbox("Attack", list(options), index, key=key, bind="query-params", width=270)
    return options[label]


def select_exposure_cap() -> float:
    """Render the exposure cap slider, whose state the pages share, and return a fraction."""
    percent = st.slider(
        "Cap on exposure",
        min_value=0,
        max_value=100,
        value=50,
        format="%d%%",
        key="cap",
        bind="query-params",
        persist_state="session",
        help="No embedding is involved here. Some raw GPS points are given out, and attackers "
        "guess where the trip was at the time of each of the others. A point placed exactly counts "
        "as wholly exposed, and one 250 m off as hidden. Exposure is the mean over all the points.",
    )
    return percent / 100


def select_visible_layers(
    key: str, layers: Sequence[str], initially_hidden: Sequence[str] = ()
) -> list[str]:
    """Render a legend whose entries toggle their layers, and return the visible layers."""
    css_rules = (
        f".st-key-{key} button:nth-of-type({position}) {{--swatch: {LAYER_STYLES[name].colour}}}"
        for position, name in enumerate(layers, 1)
    )
    apply_css("".join(css_rules))
    return st.pills(
        "Layers",
        layers,
        selection_mode="multi",
        default=[name for name in layers if name not in initially_hidden],
        format_func=lambda name: LAYER_STYLES[name].label,
        label_visibility="collapsed",
        wrap=True,
        key=key,
        bind="query-params",
        persist_state="session",
    )


def consume_map_click(map_key: str, click_count_key: str) -> LayerRow | None:
    """Return the clicked object of a map, if any, and increment the session's click count.

    Call this from the map's ``on_select`` callback. See `Canvas.click_count`.
    """
    for rows in st.session_state[map_key]["selection"]["objects"].values():
        st.session_state[click_count_key] = st.session_state.get(click_count_key, 0) + 1
        return rows[0]
    return None


def read_int_query_param(name: str, stop: float = math.inf) -> list[int]:
    """Return the non-negative integers in query parameter `name` that are less than `stop`."""
    values = map(int, re.findall(r"[0-9]{1,9}", st.query_params.get(name, "")))
    return [value for value in values if value < stop]


def write_int_query_param(name: str, values: Sequence[int]) -> None:
    """Set query parameter `name` to `values` joined by hyphens, or remove it if there are none."""
    if values:
        st.query_params[name] = "-".join(map(str, values))
    else:
        st.query_params.pop(name, None)
