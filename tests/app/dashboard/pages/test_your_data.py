"""The Your data page, in real Chromium, and its downloads."""

import json
import shutil

import numpy as np
import pandas as pd
from playwright.sync_api import expect

from helpers.browser import click_control, open_page, wait_for_layer, wait_until_idle
from helpers.cli import run_cli
from helpers.factories import make_rotated_embeddings
from trajleak.app.dashboard.server import sessions
from trajleak.core.study.study import demo_folder


def upload_file(page, path, role):
    page.locator("input[type=file]").first.set_input_files(path)
    expect(page.get_by_text(f"{role}: {path.name}")).to_be_visible()
    wait_until_idle(page)


def get_workspace(page, server, monkeypatch):
    monkeypatch.setattr(sessions, "UPLOADS_DIRECTORY", server.socket_log_path.parent / "uploads")
    cookies = {cookie["name"]: cookie["value"] for cookie in page.context.cookies()}
    return sessions.get_workspace(cookies)


def click_download(page, label):
    with page.expect_download() as download:
        page.get_by_role("button", name=label).click()
    assert download.value.failure() is None
    return download.value.url


def test_audit_runs_from_upload_to_report_and_is_private(page, browser, server, files, tmp_path):
    np.save(tmp_path / "[i]e.npy", make_rotated_embeddings(files.trips)[1])
    page.goto("/your-data")
    upload_file(page, files.trips, "Trips")
    expect(page.get_by_text("660 trips and")).to_be_visible()
    assert wait_for_layer(page, "trip-PathLayer")[0]["tip"] == "<b>*000*</b>"
    upload_file(page, files.roads, "Streets")
    upload_file(page, tmp_path / "[i]e.npy", "Embeddings")
    click_control(page, "Columns and options")
    click_control(page, "Tiny")
    page.keyboard.press("Escape")
    page.get_by_role("button", name="Audit the embeddings").click()
    page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_text("Stopped.")).to_be_visible()
    page.get_by_role("button", name="Audit the embeddings").click()
    expect(page.get_by_role("button", name="Cancel")).to_be_visible()
    page.reload()
    with open_page(browser, server) as other_visitor:
        other_visitor.goto(page.url)
        expect(other_visitor.locator("input[type=file]")).to_have_count(3)
        expect(other_visitor.get_by_text("trips.csv")).to_have_count(0)
    expect(page.locator("iframe, .fault")).to_be_visible(timeout=240_000)
    assert page.locator(".fault").all_inner_texts() == []
    expect(page.frame_locator("iframe").locator("h1")).to_have_text("High risk")
    with page.expect_download() as download:
        page.get_by_role("button", name="report.json").click()
    assert json.loads(download.value.path().read_bytes())["counts"]["trips"] == 660
    click_control(page, "Delete my files")
    expect(page.locator("input[type=file]")).to_have_count(3)
    assert not list((server.socket_log_path.parent / "uploads").iterdir())


def test_downloads_need_the_cookie_and_expire_on_delete(page, browser, server, files, monkeypatch):
    page.goto("/your-data")
    upload_file(page, files.trips, "Trips")
    workspace = get_workspace(page, server, monkeypatch)
    workspace.results_directory.mkdir()
    workspace.report_path.write_bytes(b"private report")
    workspace.report_path.with_suffix(".json").write_bytes(b"{}")
    page.reload()
    urls = [click_download(page, label) for label in ("report.html", "report.json", "GeoJSON")]
    response = page.request.get(urls[0])
    assert response.text() == "private report"
    assert response.headers["content-type"] == "text/html; charset=utf-8"
    assert response.headers["cache-control"] == "no-store"
    assert [page.request.get(url).status for url in urls] == [200] * 3

    with browser.new_context() as other_visitor:
        assert [other_visitor.request.get(url).status for url in urls] == [404] * 3
        other_visitor.request.get(server.url, headers={"Accept": "text/html"})
        assert "trajleak_visitor" in [cookie["name"] for cookie in other_visitor.cookies()]
        assert [other_visitor.request.get(url).status for url in urls] == [404] * 3

    click_control(page, "Delete my files")
    expect(page.locator("input[type=file]")).to_have_count(3)
    assert [page.request.get(url).status for url in urls] == [404] * 3


def test_a_study_is_deleted_only_after_confirmation(page, server, files, monkeypatch):
    page.goto("/your-data")
    upload_file(page, files.trips, "Trips")
    upload_file(page, files.roads, "Streets")
    workspace = get_workspace(page, server, monkeypatch)
    shutil.copytree(demo_folder(), workspace.study_directory)
    click_control(page, "Columns and options")
    click_control(page, "Tiny")
    page.keyboard.press("Escape")
    click_control(page, "Train an encoder, and attack it")
    expect(page.get_by_role("dialog")).to_contain_text("Training again deletes it")
    click_control(page, "Keep it")
    assert workspace.has_study()
    assert workspace.read_job_status() is None

    click_control(page, "Remove")
    expect(page.get_by_role("dialog")).to_contain_text("also deletes the study")
    assert workspace.has_study()
    click_control(page, "Delete and remove")
    expect(page.locator("input[type=file]")).to_have_count(2)
    remaining_names = {path.name for path in workspace.directory.rglob("*")}
    assert remaining_names == {"notes.json", "streets.graphml"}
    click_control(page, "Delete my files")


def test_a_stale_tab_does_not_recreate_deleted_settings(page, server, monkeypatch):
    page.goto("/your-data")
    click_control(page, "Columns and options")
    page.get_by_role("textbox", name="Person column").fill("driver")
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Delete my files")).to_be_enabled()
    page.keyboard.press("Escape")
    workspace = get_workspace(page, server, monkeypatch)
    assert workspace.read_state().options.person == "driver"
    workspace.delete_all()
    page.get_by_text("Download the streets.").click()
    expect(page.get_by_role("button", name="Delete my files")).to_be_disabled()
    assert not workspace.directory.exists()


def test_preview_and_job_errors_name_the_control(page, files, tmp_path):
    trips = pd.read_csv(files.trips).rename(columns={"lon": "lat", "lat": "lon"})
    trips.to_csv(tmp_path / "swapped.csv", index=False)
    page.goto("/your-data")
    upload_file(page, tmp_path / "swapped.csv", "Trips")
    upload_file(page, files.roads, "Streets")
    expect(page.get_by_text("Columns used: 'trip_id' as trip")).to_be_visible()
    expect(page.get_by_text("one-way segments.")).to_be_visible()
    errors = page.locator(".fault")
    preview_error = errors.inner_text()
    click_control(page, "Train an encoder, and attack it")
    expect(errors.first).to_contain_text("none of the 660")
    wait_until_idle(page)
    expect(errors).to_have_count(1)
    for text in (preview_error, errors.inner_text()):
        assert "“Longitude and latitude are swapped”" in text
        assert text.endswith("See “Columns and options”.")
    click_control(page, "Delete my files")


def test_a_public_host_needs_allow_real_trips(study, capsys):
    run_cli("serve", "--study", study.store.directory, "--host", "0.0.0.0", expected_status=1)
    assert "--allow-real-trips" in capsys.readouterr().err
