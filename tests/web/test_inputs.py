"""The page's files, microphone and text fields, on models without weights."""

import codecs

import pytest
from playwright.sync_api import expect

from browsers import download_csv, drop_files, read_rows, upload_file
from fakes import Blocker, get_model
from servers import AUDIO, wait_until
from support import encode_audio, encode_srt, load_belief_sample

FILES = {"call.wav": AUDIO, "call.srt": encode_srt((0, 3, "I know the captions were used."))}
FIELDS = {"call.wav": "#audio", "call.srt": "#cues"}


@pytest.fixture
def page(open_page, claims_client):
    return open_page(claims_client)


@pytest.fixture
def blocker(claims_registry, monkeypatch):
    blocker = Blocker()
    monkeypatch.setattr(get_model(claims_registry, "belief"), "on_batch", blocker)
    yield blocker
    blocker.release()


def score_clip(page, transcript="I doubt it rains.", proposition=""):
    upload_file(page, "#audio", AUDIO, "clip.wav")
    page.fill("#transcript", transcript)
    page.fill("#proposition", proposition)
    page.click("#score")


def get_file_names(page, field):
    return page.eval_on_selector(field, "field => [...field.files].map((file) => file.name)")


@pytest.mark.parametrize("names", [list(FILES), list(FILES)[::-1]], ids=["audio_first", "captions_first"])
@pytest.mark.parametrize("method", ["choose", "choose_as_audio", "drop", "drop_together"])
def test_audio_and_captions_are_used_in_any_order(page, method, names):
    if method == "drop_together":
        drop_files(page, {name: FILES[name] for name in names})
    for name in names:
        if method == "drop":
            drop_files(page, {name: FILES[name]})
        elif method.startswith("choose"):
            upload_file(page, FIELDS[name] if method == "choose" else "#audio", FILES[name], name)
    page.click("#score")
    expect(page.locator(".words")).to_have_text("I know the captions were used.")
    expect(page.locator(".scores")).to_contain_text("Sincerity")
    assert [get_file_names(page, field) for field in FIELDS.values()] == [["call.wav"], ["call.srt"]]


def test_scored_captions_are_not_applied_to_the_next_audio(page):
    drop_files(page, FILES)
    page.click("#score")
    expect(page.locator("#status")).to_have_text("Done: 1 utterance.")
    upload_file(page, "#audio", AUDIO, "next.wav")
    expect(page.locator("#whole")).not_to_be_checked()
    assert get_file_names(page, "#cues") == []


def test_two_recordings_are_refused(page):
    drop_files(page, {"a.wav": AUDIO, "b.wav": AUDIO})
    expect(page.get_by_role("alert")).to_contain_text("one recording at a time")


def test_file_that_the_browser_cannot_play_is_a_recording(page):
    upload_file(page, "#audio", encode_audio(load_belief_sample().samples, 16_000, "au", "pcm_s16be"), "call.au")
    expect(page.locator("#playback")).to_contain_text("cannot play")
    page.click("#score")
    expect(page.locator("#status")).to_contain_text("Done")


def test_double_click_on_record_opens_one_microphone(page):
    upload_file(page, "#audio", AUDIO, "old.wav")
    page.evaluate("""() => {
        const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
        window.streams = [];
        navigator.mediaDevices.getUserMedia = async (options) => streams[streams.push(await open(options)) - 1];
    }""")
    page.dblclick("#record")
    page.get_by_role("button", name="Stop recording").click()
    expect(page.locator("#chosen")).to_have_text("Your recording")
    assert page.evaluate("streams.map((stream) => stream.active)") == [False]
    assert get_file_names(page, "#audio") == ["Your recording"]


def test_file_field_shows_the_scored_file_after_back(page):
    upload_file(page, "#audio", AUDIO, "clip.wav")
    page.get_by_role("link", name="API reference").click()
    page.go_back()
    page.wait_for_timeout(100)
    assert "".join(get_file_names(page, "#audio")) == page.text_content("#chosen")


@pytest.mark.parametrize("field", ["#transcript", "#proposition"])
def test_edit_marks_the_score_as_stale(page, field):
    score_clip(page)
    expect(page.locator("#download")).to_be_visible()
    page.fill(field, "it snows")
    expect(page.locator("#stale")).to_be_visible()
    expect(page.locator("#download")).to_be_hidden()


def test_typing_during_scoring_is_kept(page, blocker):
    score_clip(page, transcript="")
    expect(page.locator("#stop")).to_be_visible()
    page.fill("#transcript", "I know it")
    blocker.release()
    expect(page.locator("#stale")).to_be_visible()
    assert page.input_value("#transcript") == "I know it"


def test_recognized_text_stays_recognized_until_it_is_edited(page):
    score_clip(page, transcript="")
    for edit, expected in [("", "recognised"), ("", "recognised"), (" Yes.", "given")]:
        expect(page.locator("#download")).to_be_visible()
        page.fill("#transcript", page.input_value("#transcript") + edit)
        page.click("#score")
        assert read_rows(download_csv(page).path())[0]["transcript_source"] == expected


def test_stop_says_that_results_are_partial(page, claims_registry, monkeypatch):
    blocker = Blocker()
    monkeypatch.setattr(
        get_model(claims_registry, "belief"), "on_batch", lambda batch: "last" in batch[-1].transcript and blocker()
    )
    cues = [(index, index + 1, "I know it.") for index in range(30)]
    upload_file(page, "#cues", encode_srt(*cues, (40, 41, "The last one.")), "call.srt")
    page.click("#score")
    wait_until(lambda: page.locator(".words").count())
    page.click("#stop")
    blocker.release()
    expect(page.locator("#timeline .problem")).to_contain_text("These results are partial")
    assert download_csv(page).suggested_filename == "call-scores-partial.csv"


def test_failed_sample_download_is_reported_on_screen(page):
    page.route("**/samples/*", lambda route: route.fulfill(status=502))
    page.get_by_role("button", name="Sample: doubt").click()
    expect(page.get_by_role("alert")).to_contain_text("could not be downloaded")
    expect(page.get_by_role("alert")).to_be_in_viewport()


def test_clip_csv_has_the_proposition_and_opens_in_excel(page):
    score_clip(page, "I doubt the caf\u00e9 is open.", "it is open")
    expect(page.locator("#belief .verdict")).to_be_in_viewport()
    download = download_csv(page)
    [row] = read_rows(download.path())
    assert (download.suggested_filename, row["proposition"]) == ("clip-scores.csv", "it is open")
    assert download.path().read_bytes().startswith(codecs.BOM_UTF8)
