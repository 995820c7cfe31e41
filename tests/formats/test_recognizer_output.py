"""Recognizers' JSON, and transcripts as tables."""

import io
import json

import openpyxl
import pytest

from avowal.formats.transcripts.reader import read_clip_transcript
from transcripts import CASES, A, B, read_error, read_spans, read_turns, read_utterances

# Each word with its start, end and speaker. The first sentence is split over two segments.
WORDS = [
    (word, round(start + 0.4 * index, 1), round(start + 0.4 * (index + 1), 1), speaker)
    for text, start, speaker in [(A, 1, 0), (B, 6, 1)]
    for index, word in enumerate(text.split())
]
SEGMENTS = [WORDS[:2], WORDS[2:7], WORDS[7:]]
SPANS = [(1, 3.8), (6, 8.8)]


def describe_segments(scale=1):
    return [(" ".join(w[0] for w in s), s[0][1] * scale, s[-1][2] * scale, s[0][3], s) for s in SEGMENTS]


def build_words(words, key="word"):
    return [{key: f" {text}", "start": start, "end": end} for text, start, end, _ in words]


def build_deepgram_words(words):
    return [
        {"word": text.lower().strip("."), "punctuated_word": text, "start": start, "end": end, "speaker": speaker}
        for text, start, end, speaker in words
    ]


def build_assemblyai_words(words):
    return [{"text": t, "start": round(1000 * s), "end": round(1000 * e), "speaker": "AB"[n]} for t, s, e, n in words]


def build_aws_items(words, **labels):
    items = []
    for text, start, end, speaker in words:
        fields = {name: f"{prefix}_{speaker}" for name, prefix in labels.items()}
        word = {"type": "pronunciation", "start_time": str(start), "end_time": str(end)}
        items.append({**word, "alternatives": [{"content": text.strip(".")}], **fields})
        items += [{"type": "punctuation", "alternatives": [{"content": "."}], **fields}] * text.endswith(".")
    return [item | {"id": index} for index, item in enumerate(items)]


PLAIN_SEGMENTS = [{"start": start, "end": end, "text": f" {text}"} for text, start, end, *_ in describe_segments()]
AWS_SPEAKER_SEGMENTS = [
    {"speaker_label": f"spk_{speaker}", "items": [{"start_time": str(word[1])} for word in words]}
    for *_, speaker, words in describe_segments()
]
AWS_AUDIO_SEGMENTS = [
    {"transcript": text, "start_time": str(span[0]), "end_time": str(span[1]), "speaker_label": label, "items": ids}
    for text, span, label, ids in [(A, SPANS[0], "spk_0", [*range(8)]), (B, SPANS[1], "spk_1", [*range(8, 16)])]
]
DOCUMENTS = {
    "whisper": ({"text": A, "segments": PLAIN_SEGMENTS}, [None, None]),
    "segment list": (PLAIN_SEGMENTS, [None, None]),
    "openai words": (
        {"text": f"{A} {B}", "words": build_words((w[0].strip("."), *w[1:]) for w in WORDS)},
        [None, None],
    ),
    "openai segments and words": ({"segments": PLAIN_SEGMENTS, "words": build_words(WORDS)}, [None, None]),
    "whisper.cpp": (
        {"transcription": [{"offsets": {"from": s, "to": e}, "text": t} for t, s, e, *_ in describe_segments(1000)]},
        [None, None],
    ),
    "transformers": (
        {"chunks": [{"timestamp": [s, e], "text": t} for t, s, e, *_ in describe_segments()]},
        [None, None],
    ),
    "whisperx": (
        {
            "segments": [
                {"start": s, "end": e, "text": t, "speaker": f"SPEAKER_0{n}", "words": build_words(words)}
                for t, s, e, n, words in describe_segments()
            ]
        },
        ["SPEAKER_00", "SPEAKER_01"],
    ),
    "deepgram words": (
        {"results": {"channels": [{"alternatives": [{"words": build_deepgram_words(WORDS)}]}]}},
        ["0", "1"],
    ),
    "deepgram utterances": (
        {
            "results": {
                "utterances": [
                    {"start": s, "end": e, "transcript": t, "speaker": n, "words": build_deepgram_words(words)}
                    for t, s, e, n, words in describe_segments()
                ]
            }
        },
        ["0", "1"],
    ),
    "assemblyai words": ({"text": A, "utterances": None, "words": build_assemblyai_words(WORDS)}, ["A", "B"]),
    "assemblyai utterances": (
        {
            "utterances": [
                {"start": round(s), "end": round(e), "text": t, "speaker": "AB"[n], "words": build_assemblyai_words(w)}
                for t, s, e, n, w in describe_segments(1000)
            ]
        },
        ["A", "B"],
    ),
    "aws items": ({"results": {"items": build_aws_items(WORDS, speaker_label="spk")}}, ["spk_0", "spk_1"]),
    "aws speaker segments": (
        {"results": {"items": build_aws_items(WORDS), "speaker_labels": {"segments": AWS_SPEAKER_SEGMENTS}}},
        ["spk_0", "spk_1"],
    ),
    "aws audio segments": (
        {"results": {"items": build_aws_items(WORDS), "audio_segments": AWS_AUDIO_SEGMENTS}},
        ["spk_0", "spk_1"],
    ),
}


@pytest.mark.parametrize("name", DOCUMENTS)
def test_json_gives_sentences_times_and_speakers(name):
    document, speakers = DOCUMENTS[name]
    content = json.dumps(document, indent=1)
    assert (read_turns(content), read_spans(content)) == (list(zip(speakers, [A, B], strict=True)), SPANS)
    assert read_clip_transcript(content.encode()) == f"{A} {B}"


def test_cue_segmentation_keeps_segments():
    assert read_spans(json.dumps(DOCUMENTS["whisperx"][0]), "cues") == [(1, 1.8), (1.8, 3.8), (6, 8.8)]
    assert read_spans(json.dumps(DOCUMENTS["deepgram words"][0]), "cues") == SPANS


@pytest.mark.parametrize("recognizer", ["deepgram", "aws"])
def test_overlapping_channels_are_not_interleaved(recognizer):
    channels = [WORDS[:7], [(text, start - 4.9, end - 4.9, speaker) for text, start, end, speaker in WORDS[7:]]]
    results = {
        "deepgram": {"channels": [{"alternatives": [{"words": build_deepgram_words(words)}]} for words in channels]},
        "aws": {"channel_labels": {"channels": [{"items": build_aws_items(w, channel_label="ch")} for w in channels]}},
    }
    cues = read_utterances(json.dumps({"results": results[recognizer]}))
    assert [(cue.channel, cue.text) for cue in cues] == [(0, A), (1, B)]


def test_whisperx_word_without_times_and_stray_speaker():
    words = [word | {"speaker": f"S{entry[3]}"} for word, entry in zip(build_words(WORDS), WORDS, strict=True)]
    words[1]["speaker"] = "S1"
    words[3] = {"word": "parcel"}
    content = json.dumps({"segments": [{"start": 1, "end": 8.8, "text": f"{A} {B}", "speaker": "S0", "words": words}]})
    assert (read_turns(content), read_spans(content)) == ([("S0", A), ("S1", B)], SPANS)


def test_corrected_segment_text_overrides_its_words():
    segment = {"start": 1, "end": 3.8, "text": "I don't doubt it.", "words": build_words(WORDS[:7])}
    assert read_turns(json.dumps({"segments": [segment]})) == [(None, "I don't doubt it.")]


@pytest.mark.parametrize(
    "text",
    [
        f"start,end,text,speaker\n1,3.8,{A},Ann\n6,8.8,{B},Ben\n9,10,NA,Ben\n",
        f"A title\n\nSpeaker;Start (s);End (s);Transcript\nAnn;1,0;3,8;{A}\nBen;6;8,8;{B}",
        f"start\tend\tspeaker\ttext\n1000\t3800\tAnn\t{A}\n6000\t8800\tBen\t{B}\n",
        f'"start_ms","end_ms","speaker","text"\n1000,3800,"Ann"," {A}"\n6000,8800,"Ben"," {B}"\n',
        f"start_time|end_time|speaker|text\n00:00:01|00:00:03.800|Ann|{A}\n0:06|0 days 00:00:08.8|Ben|{B}\n",
    ],
)
def test_table_gives_sentences_times_and_speakers(text):
    assert (read_turns(text), read_spans(text)) == ([("Ann", A), ("Ben", B)], SPANS)


def test_workbook_and_audacity_labels():
    workbook, content = openpyxl.Workbook(), io.BytesIO()
    for row in [("start", "end", "text"), (1, 3.8, A), (6, 8.8, B)]:
        workbook.active.append(row)
    workbook.save(content)
    assert read_spans(content.getvalue()) == read_spans(f"1.000000\t3.800000\t{A}\n6.0\t8.8\t{B}\n") == SPANS


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('{"segments": [{"start": 1, "en', "truncated or malformed"),
        ('{"segments": [{"start": 1, "text": "a"}]}', "segments.0.end"),
        ('{"segments": [{"start": NaN, "end": 1, "text": "a"}]}', "not a finite number"),
        ('{"text": "I doubt it."}', "transcript_untimed"),
        ("start,end,text\n1,soon,Yes\n", "line 2: end is 'soon'"),
        ("start,speaker,text\n1,Ann,Yes\n", "no column named end"),
        ("file,start,end,text\na.wav,1,2,Yes\nb.wav,1,2,No\n", "names 2 recordings"),
    ],
)
def test_unusable_file_names_the_cause(content, expected):
    assert expected in read_error(content)


@pytest.mark.parametrize("name", ["split-sentence.vtt", "whisper.json"])
def test_clip_transcript_file_is_read_as_its_words(name):
    expected = "I really don't think that we can refund you before Friday."
    assert read_clip_transcript((CASES / name).read_bytes()) == expected


@pytest.mark.parametrize(
    "text", ["{laughs} I doubt it", "[noise] no", "From start, to end, it was\nlate", "10:00 -> 11:00"]
)
def test_plain_clip_transcript_is_unchanged(text):
    assert read_clip_transcript(text.encode()) == text
