"""How the page and the report show results, on models without weights."""

import pytest
from playwright.sync_api import expect

from avowal import Client, summarize_speakers
from avowal.formats.writers.report import serialize_report
from avowal.results import Notice, Utterance
from browsers import download_csv, read_rows, upload_file
from servers import AUDIO
from support import encode_srt

TURNS = [
    "ANN: Hello.",
    "BOB: I doubt it arrives.",
    "ANN: I promise a refund.",
    "BOB: I know it was late.",
    "ANN: I guess it was lost.",
]
CAPTIONS = encode_srt(*((10 * index, 10 * index + 4, text) for index, text in enumerate(TURNS)))
MARKUP = "</script><img src=x onerror=alert(1)>"


@pytest.fixture
def page(open_page, claims_client):
    return open_page(claims_client)


def open_report(page, path, utterances, title="call.wav"):
    path.write_bytes(serialize_report(utterances, summarize_speakers(utterances), 50, title))
    page.goto(path.as_uri())


@pytest.fixture(params=["page", "report"])
def view(request, page, claims_client, tmp_path):
    if request.param == "report":
        with Client(str(claims_client.base_url)) as client:
            open_report(page, tmp_path / "call.html", list(client.analyze(transcript=CAPTIONS)))
    else:
        upload_file(page, "#cues", CAPTIONS, "call.srt")
        page.click("#score")
    expect(page.locator(".speaker")).to_have_count(2)
    return page


def expect_turns(page, *indices):
    expect(page.locator(".words")).to_have_text([TURNS[index][5:] for index in indices])


def test_clip_reads_as_a_sentence_with_its_claims_marked(page):
    upload_file(page, "#audio", AUDIO)
    page.fill("#transcript", "\U0001f600 I know it is open, but I guess they have bread")
    page.click("#score")
    expect(page.locator("#belief .verdict")).to_have_text("The speaker does not commit to \u201cthey have bread\u201d.")
    expect(page.locator("#belief mark")).to_have_text(["it is open", "they have bread"])
    expect(page.locator("#belief .marker")).to_have_text(["I know", "I guess"])
    expect(page.locator(".voice")).to_have_text("The words alone give +1.3. The voice lowered that to +0.3.")


@pytest.mark.parametrize(("confident", "expected"), [(False, "Can't tell"), (True, "Sounds not sincere")])
def test_weak_sincerity_is_not_a_verdict(page, claims_client, tmp_path, confident, expected):
    with Client(str(claims_client.base_url)) as client:
        result = client.sincerity(AUDIO).model_copy(update={"label": "not_sincere", "confident": confident})
    page.route("**/sincerity", lambda route: route.fulfill(json=result.model_dump()))
    page.get_by_role("button", name="Sample: doubt").click()
    expect(page.locator("#sincerity .verdict")).to_have_text(expected)
    assert "whisper" not in page.inner_text("#sincerity")
    utterance = Utterance(start=1, end=2, channel=0, speaker="Ann", transcript="Hi.", sincerity=result)
    open_report(page, tmp_path / "call.html", [utterance])
    expect(page.locator(".scores")).to_have_text(f"Sincerity: {expected}")


def test_summary_links_to_each_moment(view):
    ann = view.locator(".speaker").first
    expect(ann).to_contain_text("00:12 of talk in 3 utterances")
    expect(ann.locator("summary")).to_have_text(["1 promise", "1 hedge"])
    view.get_by_label("Speaker", exact=True).select_option("BOB")
    ann.get_by_role("button", name="00:20 I promise a refund.").click()
    expect(view.locator("[aria-current] .words")).to_have_text("I promise a refund.")
    expect(view.locator("[aria-current]")).to_be_in_viewport()


def test_rows_sort_and_filter(view):
    view.get_by_label("Sort").select_option("Most doubted first")
    expect_turns(view, 1, 4, 3, 2, 0)
    view.get_by_label("Speaker", exact=True).select_option("ANN")
    expect_turns(view, 4, 2, 0)
    view.get_by_label("Speech act").select_option("statement")
    expect_turns(view, 4)
    view.get_by_label("Score", exact=True).select_option("Sure")
    expect_turns(view)


def test_search_finds_the_rows_that_bear_on_it(view):
    view.get_by_role("searchbox").press_sequentially("a refund")
    view.keyboard.press("Enter")
    expect_turns(view, 2)
    view.get_by_role("searchbox").fill("")
    expect_turns(view, 0, 1, 2, 3, 4)


def test_speaker_is_renamed_everywhere(view):
    view.get_by_label("Name of ANN").fill("<b>Agent")
    expect(view.locator(".when").first).to_have_text("00:00 <b>Agent")
    assert "ANN" not in view.inner_text("#timeline")
    if view.url.startswith("http"):
        assert [row["speaker"] for row in read_rows(download_csv(view).path())][:2] == ["<b>Agent", "BOB"]


def test_report_escapes_markup(page, tmp_path):
    error = Notice(code="audio_silent", detail="The audio is silent.")
    utterance = Utterance(start=1, end=2, channel=0, speaker="<b>", transcript=MARKUP, error=error)
    open_report(page, tmp_path / "call.html", [utterance], "<i>.wav")
    expect(page.locator(".words")).to_have_text(MARKUP)
    expect(page.locator("h1")).to_have_text("<i>.wav")


@pytest.mark.parametrize("path", ["/belief", "/sincerity", "/analyze"])
def test_reference_sends_only_what_its_reader_filled_in(open_page, claims_client, path):
    page = open_page(claims_client, "/docs")
    page.evaluate("""() => {
        const send = window.fetch;
        window.fetch = (url, options) => ((window.fields = [...options.body]), send(url, options));
    }""")
    page.locator(f'[data-path="{path}"]').click()
    page.get_by_role("button", name="Try it out").click()
    upload_file(page, '[data-property-name="audio"] input[type=file]', AUDIO)
    page.wait_for_timeout(500)
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table .response .response-col_status")).to_have_text("200")
    fields = dict(page.evaluate("fields.filter(([name]) => name !== 'audio')"))
    assert fields.items() <= {"fusion": "confidence", "segmentation": "sentences"}.items()
    page.goto("about:blank")
