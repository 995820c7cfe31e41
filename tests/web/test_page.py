"""The web page on the shipped models, in headless Chromium."""

import pytest
from playwright.sync_api import expect
from typer.testing import CliRunner

from avowal.cli import commands
from avowal.formats.writers.columns import SCORE_COLUMNS, UTTERANCE_COLUMNS
from browsers import download_csv, read_rows, upload_file
from servers import run_server
from support import (
    SAMPLE_TRANSCRIPT,
    encode_srt,
    encode_wav,
    load_belief_sample,
    load_sincerity_sample,
    mix_channels,
)

MARKUP = "=1 <img src=x onerror=alert(1)> I doubt it"


@pytest.fixture
def page(open_page, client):
    return open_page(client)


def test_sample_and_proposition_are_scored_by_keyboard(page):
    for _ in range(3):
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("#belief .verdict")).to_contain_text(
        "The speaker doubts \u201cthe train is going to be on time"
    )
    expect(page.locator("#sincerity")).to_contain_text("sarcastic")
    page.get_by_label("Statement to rate").fill("the soup needs more salt")
    page.keyboard.press("Enter")
    expect(page.locator("#belief .verdict")).to_contain_text("does not commit to")
    page.get_by_label("Statement to rate").fill("the train will be late")
    page.keyboard.press("Enter")
    expect(page.locator("#belief .verdict")).to_contain_text("sure of")


def test_microphone_recording_is_recognized(page):
    page.get_by_role("button", name="Record").click()
    expect(page.locator("#record")).to_have_text("Stop recording")
    page.wait_for_timeout(4000)
    page.locator("#record").click()
    expect(page.locator("#chosen")).to_have_text("Your recording")
    page.locator("#score").click()
    expect(page.locator("#status")).to_contain_text("was recognised")
    assert "train" in page.input_value("#transcript")


def test_undecodable_file_shows_an_alert(page):
    upload_file(page, "#audio", b"junk")
    page.locator("#score").click()
    expect(page.get_by_role("alert")).to_contain_text("The file is not audio")


def test_long_recording_gives_a_timeline_with_playback_and_download(page):
    upload_file(
        page, "#audio", encode_wav(mix_channels(40, (1, 0, load_belief_sample()), (30, 0, load_sincerity_sample())))
    )
    expect(page.locator("#whole")).to_be_checked()
    upload_file(page, "#cues", encode_srt((1, 5, SAMPLE_TRANSCRIPT), (30, 35, MARKUP.replace("<", "&lt;"))))
    page.locator("#score").click()
    expect(page.locator("#status")).to_have_text("Done: 2 utterances.")
    page.locator(".utterances").get_by_role("button", name=MARKUP).click()
    assert 30 <= page.evaluate("document.getElementById('player').currentTime") <= 36
    rows = read_rows(download_csv(page).path())
    assert [row["transcript"] for row in rows] == [SAMPLE_TRANSCRIPT, f"'{MARKUP}"]
    assert float(rows[0]["belief"]) < -1


def test_page_prompts_for_the_api_key(page, registry):
    with run_server(registry, api_key="sesame") as client:
        page.goto(str(client.base_url))
        page.get_by_role("button", name="Sample: doubt").click()
        expect(page.get_by_role("alert")).to_contain_text("needs an API key")
        page.keyboard.type("sesame\n")
        expect(page.locator("#belief .verdict")).to_contain_text(
            "The speaker doubts \u201cthe train is going to be on time"
        )


def test_downloaded_csv_has_the_columns_and_cells_of_avowal_score(page, tmp_path):
    audio_path, captions_path, output_path = (tmp_path / name for name in ("call.wav", "call.srt", "out.csv"))
    turns = (1, 0, load_belief_sample()), (10, 0, load_belief_sample()), (30, 0, load_sincerity_sample())
    audio_path.write_bytes(encode_wav(mix_channels(40, *turns)))
    # A speaker, a number, an error, and a formula with quotes and a warning.
    cues = (1, 5, f"ANN: {SAMPLE_TRANSCRIPT}"), (10, 13, "-5"), (20, 22, "Silence."), (28, 40, '=1, "so"')
    captions_path.write_bytes(encode_srt(*cues))
    upload_file(page, "#audio", audio_path.read_bytes())
    expect(page.locator("#whole")).to_be_checked()
    upload_file(page, "#cues", captions_path.read_bytes())
    page.locator("#score").click()
    expect(page.locator("#status")).to_contain_text("Done: 4 utterances")
    actual_rows = read_rows(download_csv(page).path())

    arguments = ["score", str(audio_path), f"--transcript={captions_path}", f"-o{output_path}", "--device=cpu"]
    assert CliRunner().invoke(commands, arguments, catch_exceptions=False).exit_code == 0
    expected_rows = read_rows(output_path)
    assert list(actual_rows[0]) == list(expected_rows[0])
    assert [name for name in expected_rows[0] if not any(row[name] for row in expected_rows)] == ["sincerity_relative"]

    def parse_cell(row, column):
        """JavaScript writes 1 where Python writes 1.0."""
        return float(row[column.name]) if column.type is float and row[column.name] else row[column.name]

    differences = {
        (column.name, actual[column.name], expected[column.name])
        for actual, expected in zip(actual_rows, expected_rows, strict=True)
        for column in UTTERANCE_COLUMNS + SCORE_COLUMNS
        if parse_cell(actual, column) != parse_cell(expected, column)
    }
    assert not differences, sorted(differences)
