"""A DICOMweb client: search (QIDO-RS), retrieve (WADO-RS) and store (STOW-RS), as in PS3.18.

Error messages never quote a URL, which holds UIDs, or a response, which may hold names.
"""

import json
import os
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote, urlencode, urljoin

import requests
from pydicom.datadict import tag_for_keyword
from urllib3.exceptions import HTTPError

from coding.errors import Refused, Retry
from coding.imaging import limits
from coding.models import PacsServer
from coding.models.pacs import ASK_FOR_CREDENTIALS
from coding.pacs import multipart
from coding.pacs.servers import origin_of

CONNECT_SECONDS = 10
SILENCE_SECONDS = 60
PAUSES = (0.5, 2.0)
"""Seconds before each further try."""
LONGEST_PAUSE = 15
PAGE = 500
MAX_MATCHES = 200_000
MAX_ANSWER_BYTES = 64 * 2**20

_JSON = "application/dicom+json"
_INSTANCE = f'multipart/related; type="{multipart.DICOM}"'
_ALREADY_STORED = 0x0111

T = TypeVar("T")
Match = Mapping[str, Any]
"""A data set in the DICOM JSON model."""


class PacsError(Refused):
    status = 424
    error = "pacs"

    def __init__(self, message: str, http_status: int | None = None) -> None:
        super().__init__(message)
        self.http_status = http_status


class TransientError(PacsError):
    """A failure that may be gone on the next try, such as a time-out or HTTP 503."""

    pause = 0.0


def values_of(match: Match, keyword: str) -> list[Any]:
    element = match.get(f"{tag_for_keyword(keyword):08X}")
    values = element.get("Value") if isinstance(element, dict) else None
    return values if isinstance(values, list) else []


def text_of(match: Match, keyword: str) -> str:
    """An attribute as DICOM text, with several values separated by backslashes."""

    def text(value: object) -> str:
        if isinstance(value, dict):
            groups = (str(value.get(group) or "") for group in ("Alphabetic", "Ideographic", "Phonetic"))
            return "=".join(groups).rstrip("=")
        return "" if value is None else str(value)

    joined = "\\".join(map(text, values_of(match, keyword)))
    return joined.replace("\0", "").strip().encode(errors="replace").decode()


class _Session(requests.Session):
    def get_redirect_target(self, resp: requests.Response) -> str | None:
        """Follow a redirect only within the same server, so that credentials and UIDs go nowhere else."""
        target = super().get_redirect_target(resp)
        return target if target and origin_of(urljoin(resp.url, target)) == origin_of(resp.url) else None


class Pacs:
    def __init__(self, server: PacsServer, *, unhurried: bool = True) -> None:
        """Pass `unhurried=False` when someone waits for the answer: it gives fewer tries and a shorter time-out."""
        if server.needs_credentials:
            raise PacsError(ASK_FOR_CREDENTIALS)
        self._url = server.url
        self._pauses = PAUSES if unhurried else PAUSES[:1]
        self._timeout = (CONNECT_SECONDS, SILENCE_SECONDS if unhurried else SILENCE_SECONDS / 3)
        self._session = _Session()
        self._session.trust_env = False  # A proxy for the internet must not see patients.
        self._session.verify = os.environ.get("REQUESTS_CA_BUNDLE") or True
        self._session.max_redirects = 3
        if server.credentials:
            self._session.headers["Authorization"] = f"{server.sign_in.title()} {server.credentials}"

    def __enter__(self) -> "Pacs":
        return self

    def __exit__(self, *raised: object) -> None:
        self._session.close()

    def check(self) -> None:
        self.matches(("studies",), {"limit": 1})

    def matches(self, path: tuple[str, ...], query: Mapping[str, Any]) -> list[Match]:
        """The first page of a search's matches."""
        return self._page(path, query)[0]

    def header(self, study: str, series: str, instance: str) -> Match:
        """An instance's metadata, or an empty mapping if the PACS does not offer it."""
        try:
            found = self.matches(("studies", study, "series", series, "instances", instance, "metadata"), {})
        except TransientError:
            raise
        except PacsError:
            found = []
        return found[0] if found else {}

    def raise_if_unavailable(self, error: PacsError) -> None:
        """After `error`, check whether the whole PACS is failing, and raise if so.

        If this returns, the error concerns only the study or instance that was asked for.
        """
        try:
            self.check()
        except TransientError as general:
            raise Retry(str(general)) from error
        except PacsError as general:
            if general.http_status != 400:  # A server that refuses a search without criteria is still working.
                raise

    def search(
        self, path: tuple[str, ...], query: Mapping[str, Any], key: str, *, offset: int = 0, page: int | None = None
    ) -> Iterator[Match]:
        """Yield every match once. A server may send short pages, so only a page with nothing new is the end."""
        seen: set[str] = set()
        while len(seen) <= MAX_MATCHES:
            matches, has_more = self._page(path, {**query, "limit": page or PAGE, "offset": offset})
            new = {uid: match for match in matches if (uid := text_of(match, key)) and uid not in seen}
            if not new:
                if matches and has_more:
                    raise PacsError("The PACS has more matches than it will give, and ignores paging.")
                return
            yield from new.values()
            seen.update(new)
            offset += len(matches)
        raise PacsError(f"The PACS gives more than {MAX_MATCHES:,} matches.")

    def retrieve(self, study: str, series: str, instance: str, target: Path) -> None:
        def save(response: requests.Response) -> None:
            try:
                chunks = _chunks(response, limits.MAX_FILE_BYTES)
                multipart.unwrap(response.headers.get("Content-Type", ""), chunks, target)
            except multipart.Truncated:
                raise TransientError("The PACS broke off its answer.") from None
            except multipart.NotDicom:
                raise PacsError("The PACS answered with something other than DICOM.") from None

        path = ("studies", study, "series", series, "instances", instance)
        try:
            self._request("GET", path, save, headers={"Accept": f"{_INSTANCE}; transfer-syntax=*"})
        except PacsError as error:
            if error.http_status not in (400, 406):
                raise
            self._request("GET", path, save, headers={"Accept": _INSTANCE})  # Uncompressed, which every server offers.

    def store(self, study: str, instance: bytes) -> None:
        def confirm(response: requests.Response) -> None:
            is_json = "json" in response.headers.get("Content-Type", "")
            answer = next(iter(_data_sets(response)), {}) if is_json else {}
            failed = [item for item in values_of(answer, "FailedSOPSequence") if isinstance(item, dict)]
            if [text_of(item, "FailureReason") for item in failed] == [str(_ALREADY_STORED)]:
                return
            is_stored = response.status_code == 200 or values_of(answer, "ReferencedSOPSequence")
            if failed or not is_stored or "html" in response.headers.get("Content-Type", ""):
                raise PacsError("The PACS did not store the report.")

        content_type, body = multipart.wrapped(instance)
        headers = {"Content-Type": content_type, "Accept": _JSON}
        self._request("POST", ("studies", study), confirm, also=409, headers=headers, data=body)

    def _page(self, path: tuple[str, ...], query: Mapping[str, Any]) -> tuple[list[Match], bool]:
        def read(response: requests.Response) -> tuple[list[Match], bool]:
            return _data_sets(response), "additional results" in response.headers.get("Warning", "").lower()

        encoded = urlencode(query, doseq=True, safe="*", quote_via=quote)  # DICOMweb reads no + as a space.
        return self._request("GET", path, read, headers={"Accept": _JSON}, params=encoded)

    def _request(self, method: str, path: tuple[str, ...], read: Callable[[requests.Response], T], **options: Any) -> T:
        for pause in self._pauses:
            try:
                return self._request_once(method, path, read, **options)
            except TransientError as error:
                time.sleep(min(max(pause, error.pause), LONGEST_PAUSE))
        return self._request_once(method, path, read, **options)

    def _request_once(
        self, method: str, path: tuple[str, ...], read: Callable[[requests.Response], T], also: int = 0, **options: Any
    ) -> T:
        if any(not step.strip(".") for step in path):
            raise PacsError("A UID is missing.")
        url = "/".join([self._url, *(quote(step, safe="") for step in path)])
        try:
            # A redirected POST turns into a GET, whose success would pass for the report's.
            with self._session.request(
                method, url, stream=True, timeout=self._timeout, allow_redirects=method == "GET", **options
            ) as response:
                if response.status_code >= 300 and response.status_code != also:
                    raise _refusal(response)
                return read(response)
        except requests.exceptions.SSLError:
            raise PacsError("The PACS's certificate is not trusted, or it does not speak HTTPS.") from None
        except requests.Timeout:
            raise TransientError("The PACS did not answer in time.") from None
        except (requests.ConnectionError, requests.exceptions.ChunkedEncodingError):
            raise TransientError("The PACS cannot be reached, or broke off its answer.") from None
        except (requests.RequestException, HTTPError, ValueError):
            raise PacsError("The PACS's address, or its answer, cannot be understood.") from None


def _refusal(response: requests.Response) -> PacsError:
    status = response.status_code
    if status in (408, 429) or (status >= 500 and status != 501):
        error = TransientError(f"The PACS is busy or at fault (HTTP {status}).", status)
        wait = response.headers.get("Retry-After", "")
        error.pause = float(wait) if wait.isdecimal() else 0
        return error
    causes = {
        401: "The PACS does not accept the credentials",
        403: "The PACS does not permit this",
        404: "The PACS has nothing at this address",
        410: "The PACS no longer has this",
    }
    cause = "The PACS redirects elsewhere; give its final address" if status < 400 else "The PACS refused the request"
    return PacsError(f"{causes.get(status, cause)} (HTTP {status}).", status)


def _chunks(response: requests.Response, most: int) -> Iterator[bytes]:
    size = 0
    for chunk in response.iter_content(2**20):
        size += len(chunk)
        if size > most:
            raise PacsError(f"The PACS's answer is larger than the limit of {most // 2**20:,} MB.")
        yield chunk


def _data_sets(response: requests.Response) -> list[Match]:
    body = b"".join(_chunks(response, MAX_ANSWER_BYTES))
    try:
        answer = json.loads(body.decode("utf-8-sig", "replace")) if body.strip() else []
    except (ValueError, RecursionError):
        answer = None
    answer = [answer] if isinstance(answer, dict) else answer
    if not isinstance(answer, list) or not all(isinstance(match, dict) for match in answer):
        raise PacsError("The answer is not DICOMweb's. Check that the address is the PACS's DICOMweb root.")
    return answer
