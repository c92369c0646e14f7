"""Functions that add a trip and the attacks on its embedding to a `Canvas`."""

import numpy as np

from trajleak.app.dashboard.components.maps import Canvas
from trajleak.app.dashboard.components.palette import ERROR_COLOURS, LAYER_STYLES
from trajleak.app.formatting import format_count, format_distance, format_whole_percent
from trajleak.core.defences.registry import DefenceSetting
from trajleak.core.evaluation.metrics import TARGET_COVERAGE
from trajleak.core.geometry.polylines import Polylines
from trajleak.core.study.case import Case
from trajleak.core.utils.typing import Floats

_CIRCLE_VERTEX_COUNT = 49
#: The rows of `Study.get_defended_reconstructions`.
_RETRAINED_ROW = 0
_UNAWARE_ROW = 1


def draw_trip(canvas: Canvas, case: Case) -> None:
    """Draw the true trip."""
    line = Polylines.from_arrays([case.xy])
    kind = "simulated" if case.study.is_simulated else "true"
    length = format_distance(line.lengths_m[0])
    tooltip = f"The {kind} trip: {length}, {format_count(len(case.xy))} GPS points"
    canvas.include_in_viewport(case.xy)
    canvas.add_lines("trip", line, [tooltip], width_px=12)


def draw_trip_errors(canvas: Canvas, case: Case, method: str) -> None:
    """Draw the trip's road segments, coloured by their distance from `method`'s reconstruction."""
    errors_m = case.error_curves_m[method]
    tooltips = [
        f"{LAYER_STYLES[method].label} is {format_distance(error_m)} from "
        f"{street_name or 'this stretch'}"
        for error_m, street_name in zip(errors_m, case.route_segments.street_names, strict=True)
    ]
    bin_colours = list(ERROR_COLOURS.values())
    colours = [bin_colours[index] for index in np.searchsorted(list(ERROR_COLOURS), errors_m)]
    canvas.include_in_viewport(case.xy)
    canvas.add_lines("trip", case.route_segments.lines, tooltips, width_px=16, colours=colours)


def draw_trip_endpoints(canvas: Canvas, case: Case) -> None:
    """Draw labelled markers at the true trip's start and end."""
    endpoints_xy = case.xy[[0, -1]]
    tooltips = ["The trip starts here", "The trip ends here"]
    canvas.add_markers("trip", endpoints_xy, tooltips, radius_px=9)
    canvas.add_labels("trip", endpoints_xy, ["Start", "End"])


def draw_reconstruction(canvas: Canvas, case: Case, method: str, width_px: float) -> None:
    """Draw `method`'s reconstruction as a line, unless it is missing or empty."""
    reconstruction = case.guesses.get(method)
    if reconstruction is None or len(reconstruction.xy) == 0:
        return
    distance = format_distance(reconstruction.scores["hd_m"])
    tooltip = f"{LAYER_STYLES[method].label}: at most {distance} from the trip"
    if "confidence" in reconstruction.details:
        confidence = format_whole_percent(reconstruction.details["confidence"].item())
        tooltip += f". It expected to recover {confidence}"
    canvas.include_in_viewport(reconstruction.xy, method)
    canvas.add_line(method, reconstruction.xy, tooltip, width_px)


def draw_alternative_segments(canvas: Canvas, case: Case) -> None:
    """Draw the road segments that ``route-search`` considered, with opacity by their weight."""
    reconstruction = case.guesses.get("route-search")
    if reconstruction is None:
        return
    has_weight = reconstruction.details["alternative_percents"] > 0
    percents = reconstruction.details["alternative_percents"][has_weight].tolist()
    segments = reconstruction.details["alternatives"][has_weight]
    shapes = [case.study.roads.shapes[segment] for segment in segments]
    colour = LAYER_STYLES["glow"].colour
    # The alpha channel runs from 60 at a weight of 0% to 255 at 100%.
    colours = [f"{colour}{round(60 + 19.5 * percent**0.5):02x}" for percent in percents]
    tooltips = [f"Considered, with {percent}% of the weight or less" for percent in percents]
    canvas.add_lines(
        "glow",
        Polylines.from_arrays([reconstruction.xy, *shapes]),
        ["The route chosen", *tooltips],
        width_px=20,
        colours=[colour, *colours],
    )


def draw_confidence_circles(canvas: Canvas, case: Case, method: str) -> None:
    """Draw the calibrated radius around each endpoint of a visible reconstruction."""
    reconstruction = case.guesses.get(method)
    if reconstruction is None or method not in canvas.visible_layers:
        return
    if "radii_m" not in reconstruction.details:
        return
    radii_m = reconstruction.details["radii_m"]
    style = LAYER_STYLES[method]
    angles = np.linspace(0, 2 * np.pi, _CIRCLE_VERTEX_COUNT)
    unit_circle = np.column_stack([np.cos(angles), np.sin(angles)])
    centres_xy = reconstruction.xy[[0, -1], None]
    circles = Polylines.from_arrays(centres_xy + radii_m[:, None, None] * unit_circle)
    tooltips = [
        f"{style.label} is {format_whole_percent(TARGET_COVERAGE)} sure that the trip {verb} "
        f"within {format_distance(radius_m)}"
        for verb, radius_m in zip(("starts", "ends"), radii_m, strict=True)
    ]
    canvas.add_lines("radii", circles, tooltips, width_px=2, colours=[style.colour] * 2)
    canvas.include_in_viewport(circles.xy, "radii")


def draw_ara2_points(canvas: Canvas, case: Case) -> None:
    """Draw ARA-2's points, with the candidate segments and the landmarks of each."""
    reconstruction = case.guesses.get("ara2")
    if reconstruction is None:
        return
    labels = [str(index + 1) for index in range(len(reconstruction.xy))]

    segments = reconstruction.details["candidates"]
    candidates = case.study.roads.shapes.take(segments.ravel())
    tooltips = [
        f"A candidate road for point {label}" for label in np.repeat(labels, segments.shape[1])
    ]
    canvas.add_lines("candidates", candidates, tooltips, width_px=6)
    canvas.include_in_viewport(candidates.xy, "candidates")

    landmarks_xy = reconstruction.details["landmarks_xy"]
    tooltips = [
        f"A landmark for point {label}: part of a trip that the attacker knew"
        for label in np.repeat(labels, landmarks_xy.shape[1])
    ]
    canvas.add_markers("landmarks", landmarks_xy.reshape(-1, 2), tooltips, radius_px=8)
    canvas.include_in_viewport(landmarks_xy, "landmarks")

    draw_reconstruction(canvas, case, "ara2", width_px=2)
    tooltips = [
        f"ARA-2's point {label}: {format_distance(error_m)} from the trip"
        for label, error_m in zip(labels, case.compute_point_errors_m("ara2"), strict=True)
    ]
    canvas.add_markers("ara2", reconstruction.xy, tooltips, radius_px=11)
    canvas.add_labels("ara2", reconstruction.xy, labels, on_markers=True)


def draw_defence_comparison(canvas: Canvas, case: Case, setting: DefenceSetting) -> None:
    """Draw the roads, the trip, and its reconstructions with and without `setting`."""
    canvas.add_roads()
    draw_trip(canvas, case)
    for key, layer_setting, row_index in (
        ("undefended", DefenceSetting(), _RETRAINED_ROW),
        ("unaware", setting, _UNAWARE_ROW),
        ("defended", setting, _RETRAINED_ROW),
    ):
        reconstructions = case.study.get_defended_reconstructions(
            case.encoder_key, layer_setting, case.target_index
        )
        assert reconstructions.lines is not None
        xy = reconstructions.lines[row_index]
        recovered = format_whole_percent(reconstructions.details["route_recovered"][row_index])
        canvas.add_line(key, xy, f"{LAYER_STYLES[key].label}: {recovered} recovered", width_px=5)
        canvas.include_in_viewport(xy, key)
        draw_predicted_endpoints(canvas, case, key, reconstructions.details["ends_xy"][row_index])
    draw_trip_endpoints(canvas, case)


def draw_predicted_endpoints(canvas: Canvas, case: Case, key: str, endpoints_xy: Floats) -> None:
    """Draw markers at an attacker's ``(2, 2)`` predicted start and end."""
    errors_m = np.hypot(*(endpoints_xy - case.xy[[0, -1]]).T)
    tooltips = [
        f"{LAYER_STYLES[key].label}: its bet on the {endpoint} is {format_distance(error_m)} off"
        for endpoint, error_m in zip(("start", "end"), errors_m, strict=True)
    ]
    canvas.add_markers(key, endpoints_xy, tooltips, radius_px=8)
    canvas.include_in_viewport(endpoints_xy, key)


def draw_selection(canvas: Canvas, lines: Polylines, tooltip: str) -> None:
    """Highlight the parts of the trip that are selected in a chart."""
    if len(lines.xy):
        canvas.add_lines("selection", lines, [tooltip] * len(lines), width_px=30)


def draw_endpoint_discs(canvas: Canvas, xy: Floats, radius_m: float, tooltip: str) -> None:
    """Draw a disc of `radius_m` around the first and the last of `xy`."""
    endpoints_xy = xy[[0, -1]]
    canvas.add_discs("endpoint_radius", endpoints_xy, np.full(2, radius_m), [tooltip] * 2)
    canvas.include_in_viewport(endpoints_xy - radius_m)
    canvas.include_in_viewport(endpoints_xy + radius_m)
