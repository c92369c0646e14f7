from trajleak.app.dashboard.streamlit_config import build_streamlit_options


def test_usage_statistics_and_uploads_are_disabled_by_default():
    options = build_streamlit_options("127.0.0.1", None)
    assert options["browser.gatherUsageStats"] is False
    assert options["server.maxUploadSize"] == 1
