from trajleak.core.utils.progress import add_progress_prefix, report_step


def test_report_step_runs_the_block_inside_one_prefixed_step():
    events = []

    def record_progress(steps, description):
        events.append(f"start {description}, {len(steps)} step")
        yield from steps
        events.append("finish")

    with report_step(add_progress_prefix(record_progress, "1/2 "), "Scoring"):
        events.append("block")
    assert events == ["start 1/2 Scoring, 1 step", "block", "finish"]
