"""RSS and Apprise, each against a local server."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import requests

from app.paper.feed.texts import NewsFeeds
from tests.fetch.stand_in import KEYS
from tests.paper.live import BRACKET, DAY, JOURNAL, entries, missed, ticks
from tests.support.markets import files_in
from tests.support.model_server import ModelServer

SECRET = "s3cret-7f41c2"
UNCONFINED = requests.Session.request


class Site(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.address = f"127.0.0.1:{self.server_port}"
        self.pages, self.notices = {}, []
        self.may_answer, self.closed = threading.Event(), threading.Event()
        self.may_answer.set()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/drip":
            return self.drip()
        page = self.server.pages.get(self.path.partition("?")[0])
        return self.reply(200 if page else 404, page or b"")

    def do_POST(self):
        notice = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.may_answer.wait()
        self.server.notices.append(notice)
        self.reply(500 if "broken" in self.path else 200, b"")

    def drip(self):
        """A reply that never ends, and is never silent for long."""
        with contextlib.suppress(ConnectionError):
            self.wfile.write(b"HTTP/1.0 200 OK\r\nX-Padding: ")
            while not self.server.closed.wait(0.05):
                self.wfile.write(b"x")

    def reply(self, status, content):
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


@pytest.fixture
def site(server, monkeypatch):
    """Requests for this server go to it. All others still go to the stand-in services."""
    with Site() as site:
        confined = requests.Session.request

        def send(session, method, url, **options):
            request = UNCONFINED if url.startswith(f"http://{site.address}/") else confined
            return request(session, method, url, **options)

        monkeypatch.setattr(requests.Session, "request", send)
        threading.Thread(target=site.serve_forever, args=(0.01,), daemon=True).start()
        yield site
        site.may_answer.set()
        site.closed.set()
        site.shutdown()


def feed(*titles):
    claimed = "<pubDate>Thu, 14 Mar 2024 07:23:00 +0530</pubDate>"
    item = "<item><guid>1</guid><title>{}</title>" + claimed + "</item>"
    items = "".join(map(item.format, titles))
    return f'<rss version="2.0"><channel><title>Test</title>{items}</channel></rss>'.encode()


@pytest.mark.slow
def test_an_item_counts_from_when_it_was_first_seen_whatever_it_claims(live, site):
    site.pages["/feed"] = feed("Markets to open flat")
    live.on("09:21", lambda: site.pages.update({"/feed": feed("Sensex jumps 500 points")}))
    with ModelServer() as model:
        feeds = f"--rss http://{site.address}/feed --rss http://{site.address}/dead"
        out = live.run(f"--source kite {feeds} {' '.join(model.flags)}", end=f"{DAY} 09:25")
    news = ticks()["news"].fillna("")
    assert news.index[news.str.contains("open flat")].tolist() == ["09:15"]
    assert news.index[news.str.contains("Sensex jumps")].tolist() == ["09:25"]
    assert out.count("News feed 2 (127.0.0.1): failed (HTTP 404)") == 1
    assert live.verifies()


@pytest.mark.parametrize(
    ("name", "items", "words"),
    [
        ("rbi_press_releases.xml", 10, "₹32,000 crore"),
        ("economic_times_markets_excerpt.xml", 3, "Sensex jumps over 500 points"),
    ],
)
def test_published_feeds_are_read(site, formats, name, items, words):
    site.pages["/feed"] = (formats / "rss" / name).read_bytes()
    [headlines] = NewsFeeds([f"http://{site.address}/feed"]).read().values()
    assert len(headlines) == items
    assert any(words in headline.text for headline in headlines)


def test_markup_is_dropped_and_a_web_page_is_no_feed(site):
    site.pages = {"/a": feed("<![CDATA[<b>Banks</b> &amp; bonds]]>"), "/b": b"<html>Hello</html>"}
    headlines, failure = NewsFeeds([f"http://{site.address}/{x}" for x in "ab"]).read().values()
    assert [headline.text for headline in headlines] == ["Banks & bonds"]
    assert "not an RSS or Atom feed" in str(failure)


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("&#55357;&#56832;", "\N{GRINNING FACE}"),
        ("&#xD83D;&#xde00;", "\N{GRINNING FACE}"),
        ("&#55357;", "\N{REPLACEMENT CHARACTER}"),
        ("&#99999999;", "\N{REPLACEMENT CHARACTER}"),
        ("&#8377;&#38;", "₹&"),
    ],
)
def test_a_reference_that_is_no_character_costs_no_item(site, written, read):
    site.pages["/feed"] = feed(f"Banks {written} rise", "Bonds fall")
    [headlines] = NewsFeeds([f"http://{site.address}/feed"]).read().values()
    assert [headline.text for headline in headlines] == [f"Banks {read} rise", "Bonds fall"]


def test_a_feed_that_drips_is_given_up_and_leaves_no_thread_that_an_exit_would_wait_for(
    site, monkeypatch
):
    monkeypatch.setattr("app.paper.feed.texts.TIMEOUT", 0.2)
    before = set(threading.enumerate())
    [failure] = NewsFeeds([f"http://{site.address}/drip"]).read().values()
    assert "answer in 0.2 s" in str(failure)
    assert [thread for thread in set(threading.enumerate()) - before if not thread.daemon] == []


@pytest.mark.slow
def test_orders_reach_a_server_which_no_tick_waits_for(live, site):
    site.may_answer.clear()
    live.on("09:20", site.may_answer.set)  # so a run that waited for a notice would hang
    out = live.run(
        f"--source kite {BRACKET} --notify json://{site.address}/?rto=600", end=f"{DAY} 09:20"
    )
    sent = [notice["message"] for notice in site.notices]
    assert set(sent) <= set(out.splitlines())
    assert [text.split()[2] for text in sent] == ["Starting,", "BUY", "has"]
    assert "leave you long 15" in sent[-1]  # as the run ends
    assert live.verifies(*BRACKET.split(), "--hash", sent[1].split()[-1])


@pytest.mark.slow
def test_keys_and_addresses_reach_no_file_or_output(live, site, monkeypatch):
    def interrupt():
        raise KeyboardInterrupt

    monkeypatch.setenv("OPENAI_API_KEY", SECRET)
    quoted = {"status": "error", "error_type": "GeneralException", "message": str(KEYS)}
    live.server.fail([3], (500, quoted))
    live.on("09:17", interrupt)
    with ModelServer() as model:
        secret_flags = (
            f"--notify json://me:{SECRET}@{site.address}/broken/{SECRET} "
            f"--rss http://me:{SECRET}@{site.address}/dead?key={SECRET}"
        )
        live.run(
            f"--source kite {secret_flags} {' '.join(model.flags)}", expect=130, results="always"
        )
    written = b"".join([live.out.encode(), live.err.encode(), *files_in("live").values()])
    assert "A notice could not be sent" in live.out
    assert missed() == []
    assert "***" in entries("trouble", JOURNAL)[1]["text"]
    assert [key for key in (SECRET, *KEYS.values()) if key.encode() in written] == []
