"""Downloading the Porto taxi trips from the UCI Machine Learning Repository."""

import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

import platformdirs
import pooch
import requests

from trajleak.core.errors import InputError
from trajleak.core.roads.downloads import RETRY_DELAYS_S, USER_AGENT

DATASET_URL = (
    "https://archive.ics.uci.edu/static/public/339/"
    "taxi+service+trajectory+prediction+challenge+ecml+pkdd+2015.zip"
)
#: The environment variable that names a mirror. The checksum still applies.
DATASET_URL_VARIABLE = "TRAJLEAK_PORTO_URL"
DATASET_SHA256 = "a33e2a5e145607ae2bad0db5d21b7548c88b7e0f9db1ce15839f24c4c61f8c76"
PLACE_NAME = "Porto, Portugal"
ATTRIBUTION = "Trips: Moreira-Matias et al., ECML/PKDD 2015 (CC BY 4.0)"
_INTERRUPTION_ERRORS = (
    requests.exceptions.ChunkedEncodingError,
    requests.ConnectionError,
    requests.Timeout,
)


class ProgressBar(Protocol):
    """The part of pooch's progress bar interface that is called here."""

    def reset(self) -> None:
        """Return to zero bytes."""


def fetch_porto(log: Callable[[str], None] = print, progress: ProgressBar | None = None) -> Path:
    """Return the archive's path in the user's cache directory, downloading it unless it is intact.

    Parameters
    ----------
    log
        Receives a message before the download and before each retry.
    progress
        A progress bar, as `pooch.HTTPDownloader` takes one.
    """
    url = os.environ.get(DATASET_URL_VARIABLE) or DATASET_URL
    cache_directory = platformdirs.user_cache_path("trajleak") / "porto"
    downloader = pooch.HTTPDownloader(
        progressbar=progress or False,
        chunk_size=1 << 20,
        timeout=60,
        headers={"User-Agent": USER_AGENT},
    )

    def download_with_retries(url: str, output_path: str, registry: object) -> None:
        log(f"Downloading Porto's taxi trips from {url} to {cache_directory}. {ATTRIBUTION}.")
        for delay_s in RETRY_DELAYS_S:
            try:
                downloader(url, output_path, registry)
            except _INTERRUPTION_ERRORS:
                log(f"The connection failed or was cut short. Trying again in {delay_s} s.")
                time.sleep(delay_s)
                if progress is not None:
                    progress.reset()
            else:
                return
        downloader(url, output_path, registry)

    pooch.get_logger().setLevel("WARNING")
    advice = f"Try again, or download {url} in a browser and give that file as `trips`."
    try:
        path = pooch.retrieve(
            url,
            known_hash=f"sha256:{DATASET_SHA256}",
            fname="porto.zip",
            path=cache_directory,
            downloader=download_with_retries,
        )
    except _INTERRUPTION_ERRORS as error:
        raise InputError(
            "The Porto trips could not be downloaded: the connection failed or was cut short "
            f"{len(RETRY_DELAYS_S) + 1} times. {advice}"
        ) from error
    except OSError as error:
        raise InputError(
            f"The Porto trips could not be downloaded ({str(error)[:150]}). {advice}"
        ) from error
    except ValueError as error:
        raise InputError(
            "The Porto download does not have the expected checksum, so it was discarded. It was "
            f"cut short or damaged in transit, or its publisher has changed it. {advice}"
        ) from error
    return Path(path)
