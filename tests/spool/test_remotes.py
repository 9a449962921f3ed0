"""Inputs that have a URL. Every server is on loopback."""

import asyncio
import gzip
import json
import os

import pytest
from obstore.store import S3Store

from kuntur.spool import remotes
from kuntur.spool.remotes import Reach, Remote, adopt_settings, download_remote
from kuntur.spool.tree import PIECE_BYTES, SpoolError
from tests.spool import bucket
from tests.spool.web import serving

PACKED = gzip.compress(b"data")
NOWHERE = Reach({}, {})


@pytest.fixture
def get(tmp_path, monkeypatch):
    monkeypatch.setattr(remotes, "backoff", lambda *_, **__: 0)

    def run(url, reach=NOWHERE, **options):
        found = asyncio.run(download_remote(Remote(url, **options), tmp_path / "got", reach))
        return (tmp_path / "got").read_bytes() if found else None

    return run


def test_a_download_follows_redirects_outlasts_faults_and_changes_no_byte(get):
    replies = {
        "/start": [(302, {"Location": "/a%2Fb.gz?sig=x%3D%7E"}, b"")],
        "/a%2Fb.gz?sig=x%3D%7E": [
            (503, {}, b""),
            (200, {"Content-Length": "999"}, b"cut short, and longer than the whole file"),
            (200, {"Content-Encoding": "gzip"}, PACKED),
        ],
        "/my%20file": [(200, {}, b"")],
    }
    with serving(replies) as url:
        assert get(f"{url}/start") == get(f"{url}/a%2Fb.gz?sig=x%3D%7E") == PACKED
        assert get("OSDF:///my file", Reach({"osdf": f"{url}/"}, {})) == b""


def test_a_failure_names_the_url_but_not_its_secrets_and_only_absence_is_optional(get):
    with serving({"/locked?key=secret": [(403, {}, b"")], "/down": [(500, {}, b"")]}) as url:
        assert get(f"{url}/absent", optional=True) is None
        for given, optional, problem in (
            (f"{url}/absent", False, f"{url}/absent: the server answered 404"),
            (f"{url.replace('//', '//me:secret@')}/locked?key=secret", True, f"{url}/locked: .* 403"),
            (f"{url}/down", True, "answered 500"),
            ("osdf:///a", True, "add the scheme to the Policy's urlSchemes"),
            ("data.csv", False, "is not a URL"),
            ("file://host/a", False, "names no host"),
        ):
            with pytest.raises(SpoolError, match=problem) as failure:
                get(given, optional=optional)
            assert "secret" not in str(failure.value)


def test_a_file_url_leads_into_the_tasks_volumes(get, tmp_path):
    (tmp_path / "a b").write_text("inner")
    reach = Reach({}, {"/data": str(tmp_path / "outer"), "/data/in/": str(tmp_path)})
    assert get("file:///data/in/a%20b", reach) == b"inner"
    with pytest.raises(SpoolError, match="no volume of the task's first container has that file"):
        get("file:///data/a%20b", reach)
    with pytest.raises(SpoolError, match="Is a directory"):
        get("file:///data/in", reach)


@pytest.mark.live
def test_an_object_is_read_with_the_tasks_own_credentials(get, tmp_path_factory, monkeypatch):
    content = os.urandom(PIECE_BYTES + 1)
    with bucket.running_bucket(tmp_path_factory.mktemp("s3")) as settings:
        for name, value in settings.items():
            monkeypatch.setenv(name, value)
        S3Store("spool").put("in/a b", content)
        monkeypatch.delenv("AWS_ACCESS_KEY_ID")
        with pytest.raises(SpoolError, match="cannot download s3://spool/in/a b"):
            get("s3://spool/in/a b")

        monkeypatch.setenv("KUNTUR_TASK_AWS_ACCESS_KEY_ID", settings["AWS_ACCESS_KEY_ID"])
        monkeypatch.setenv("KUNTUR_TASK_PATH", "/the/task's")
        monkeypatch.setenv("KUNTUR_URLS", json.dumps({"schemes": {"lab": "s3://spool/in"}, "mounts": {}}))
        reach = adopt_settings()

        assert os.environ["PATH"] != "/the/task's"
        assert get("lab://a b", reach) == content
        assert get("s3://spool/absent", optional=True) is None


@pytest.mark.parametrize(
    ("url", "to", "path"),
    [
        ("https://example.org/a/b%20c.txt?x=1/2#y", None, "b c.txt"),
        ("osdf://name", ".", "name"),
        ("s3://bucket/50%25#1", None, "50%25#1"),
        ("https://example.org/", "in/index", "in/index"),
        ("https://example.org/a/b.txt", "in/", "in/b.txt"),
    ],
)
def test_the_file_is_named_after_the_url(url, to, path):
    assert Remote(url, to).path == path


@pytest.mark.parametrize(
    "url", ["https://example.org", "https://example.org/a/", "https://example.org/%2E%2E"]
)
def test_a_url_without_a_name_needs_one(url):
    with pytest.raises(SpoolError, match="give the input a `to`"):
        _ = Remote(url).path
