"""The Story page: one scene at a time, with Back and Next buttons."""

from collections.abc import Mapping
from functools import lru_cache

import streamlit as st

from trajleak.app.dashboard.components import render
from trajleak.app.dashboard.components.glossary import add_glossary_tooltips
from trajleak.app.dashboard.components.templating import load_macros
from trajleak.app.dashboard.pages.story.steps import SCENE_BUILDERS
from trajleak.app.flags import translate_to_flags
from trajleak.core.errors import NotBuiltError
from trajleak.core.study.analysis.story import Story
from trajleak.core.study.study import Study

_STEP_KEY = "step"
_STEP_NUMBERS = range(1, len(SCENE_BUILDERS) + 1)
_MAP_SIZE_PX = (640, 500)

_get_story = lru_cache(maxsize=4)(Story.from_study)


def render_page(study: Study, pages: Mapping[str, st.Page]) -> None:
    """Render the step that the URL names. `pages` are the link targets, by title."""
    try:
        story = _get_story(study)
    except NotBuiltError as error:
        st.info(translate_to_flags(str(error)))
        return
    left, right = st.columns([38, 62], gap="large")
    with left, st.container(key="story-column"):
        text_container = st.empty()
        scene_controls = st.container(key="story-controls")
        step = _select_step()
    with scene_controls:
        scene = SCENE_BUILDERS[step - 1](story)
        if step == _STEP_NUMBERS[0]:
            st.page_link(pages["Explore"], label="Skip the story, and explore →")
        if step == _STEP_NUMBERS[-1]:
            st.page_link(pages["Draw"], label="Draw a trip, and have it attacked →")
            st.page_link(pages["Your data"], label="Audit your own embeddings →")
    text_container.html(load_macros("story").panel(scene.title, add_glossary_tooltips(scene.body)))
    with right:
        if scene.canvas is not None:
            map_container = render.create_map_container("story")
            render.render_map(map_container, scene.canvas, scene.title, size_px=_MAP_SIZE_PX)
        st.html(scene.figure)


def _select_step() -> int:
    """Render Back, Next and the step numbers, and return the one-based step."""
    with st.container(horizontal=True, vertical_alignment="center", key="steps"):
        buttons = st.container(horizontal=True, width="content")
        step = render.render_segmented_control("Step", _STEP_NUMBERS, 1, query_key=_STEP_KEY)
    for label, new_step, shortcut in (("Back", step - 1, "Left"), ("Next", step + 1, "Right")):
        buttons.button(
            label,
            on_click=_set_step,
            args=(new_step,),
            disabled=new_step not in _STEP_NUMBERS,
            shortcut=shortcut,
            type="primary" if label == "Next" else "secondary",
        )
    return step


def _set_step(step: int) -> None:
    st.session_state[_STEP_KEY] = step
