"""Record the README's animation from a running dashboard. The only argument is its URL."""

import io
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

from PIL import Image
from playwright.sync_api import Page, sync_playwright

OUTPUT_PATH = Path(__file__).parents[1] / "assets" / "story.gif"
#: The display time of each recorded story step.
STEP_DURATIONS_MS = {1: 2200, 2: 2200, 3: 2600, 4: 2400, 6: 3000, 7: 3000, 8: 3500}
RENDER_WAIT_MS = 5000
#: The step in which the reconstruction is animated.
ANIMATED_STEP = 4
ANIMATION_FRAME_COUNT = 20
ANIMATION_FRAME_MS = 200
#: One frame of a 60 Hz display, in which the browser repaints.
REPAINT_MS = 17


class Frame(NamedTuple):
    """One screenshot, and its display time in the GIF."""

    png: bytes
    duration_ms: int


def open_step(page: Page, step: int) -> None:
    """Click the button of the one-based `step`."""
    page.locator(".st-key-step button").nth(step - 1).dispatch_event("click")


def record_animated_step(page: Page) -> list[Frame]:
    """Open `ANIMATED_STEP` with the page's clock paused, so that a slow machine drops no frame."""
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 5)
    open_step(page, ANIMATED_STEP)
    while not page.get_by_text("Watch the attacker").count():
        page.clock.run_for(20)
    frames = []
    for _ in range(ANIMATION_FRAME_COUNT):
        page.clock.fast_forward(ANIMATION_FRAME_MS)
        page.clock.run_for(REPAINT_MS)
        frames.append(Frame(page.screenshot(), ANIMATION_FRAME_MS))
    page.clock.resume()
    return frames


def record_story(url: str) -> list[Frame]:
    """Return a frame for each step of `STEP_DURATIONS_MS`, and those of the animation."""
    frames = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        page.clock.install()
        page.goto(url)
        for step, duration_ms in STEP_DURATIONS_MS.items():
            if step == ANIMATED_STEP:
                frames += record_animated_step(page)
            else:
                open_step(page, step)
            page.wait_for_timeout(RENDER_WAIT_MS)
            frames.append(Frame(page.screenshot(), duration_ms))
    return frames


def save_gif(frames: list[Frame], path: Path) -> None:
    """Write `frames` as a looping GIF."""
    images = [Image.open(io.BytesIO(frame.png)).convert("RGB") for frame in frames]
    durations_ms = [frame.duration_ms for frame in frames]
    images[0].save(path, save_all=True, append_images=images[1:], duration=durations_ms, loop=0)


if __name__ == "__main__":
    save_gif(record_story(sys.argv[1]), OUTPUT_PATH)
