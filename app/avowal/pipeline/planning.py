"""Cuts a recording by its transcript, holding only a short part of its audio."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import PurePath

from avowal.audio.clip import Clip, make_too_long_error
from avowal.audio.segments import SequentialAudioBuffer
from avowal.errors import InputError
from avowal.formats.transcripts.cues import Cue
from avowal.formats.transcripts.words import has_speech
from avowal.pipeline.recording import PADDING_SECONDS, SENTENCE_FRAGMENT, Recording, UtteranceInput
from avowal.pipeline.segmentation import has_open_clause, is_punctuated_text, segment_transcript
from avowal.pipeline.turns import find_speakers

# A caption can stay on screen after the audio ends.
CUE_END_TOLERANCE_SECONDS = 1


def plan_utterances(recording: Recording) -> None:
    if not (transcript := recording.transcript):
        return
    if recording.has_names and recording.options.speakers:
        recording.warn("speakers_ignored", "The transcript names its speakers, so speakers was not used.")
    if recording.has_audio and (offset := _get_media_offset(transcript.media_offsets, recording.options.audio_name)):
        cues = [replace(cue, start=cue.start + offset, end=cue.end + offset) for cue in transcript.cues]
        transcript = replace(transcript, cues=cues)
    if transcript.skipped_tiers:
        names = ", ".join(name[:80] for name in transcript.skipped_tiers[:50])
        recording.warn("tiers_skipped", f"These tiers do not hold utterances, and were not scored: {names}.")
    if transcript.unit != "word" and (count := sum(not has_speech(cue.text) for cue in transcript.cues)):
        recording.warn("non_speech_cues", f"{count} cue(s) have no words, such as [noise], and were not scored.")
    if not recording.has_audio:
        recording.duration = max(cue.end for cue in transcript.cues) * transcript.is_timed
        recording.turns = (
            {cue.channel or 0: recording.given_turns for cue in transcript.cues} if not recording.has_names else {}
        )
    if recording.turns and not is_punctuated_text(transcript.cues):
        transcript = replace(transcript, cues=_mark_speaker_changes(recording, transcript.cues))
    utterances = segment_transcript(transcript, recording.options.segmentation)
    channels = _assign_channels(recording, cues := [utterance.cue for utterance in utterances])
    if recording.turns:
        named_cues = (
            replace(cue, speaker=name) for cue, name in zip(cues, _find_speakers(recording, cues), strict=True)
        )
        utterances = [replace(utterance, cue=cue) for utterance, cue in zip(utterances, named_cues, strict=True)]
    recording.utterances = list(zip(utterances, channels, strict=True))
    if (selected := recording.options.channel) is not None:
        _select_channel(recording, selected)


def cut_by_transcript(recording: Recording) -> Iterator[UtteranceInput]:
    """In order of their start."""
    if not recording.has_audio:
        yield from (
            UtteranceInput(utterance.cue, channel, "given", None) for utterance, channel in recording.utterances
        )
        return
    buffer = SequentialAudioBuffer(recording.reader)
    for utterance, channel in recording.utterances:
        cue, padding = utterance.cue, PADDING_SECONDS * utterance.has_word_boundaries
        audio: Clip | InputError
        if cue.end < cue.start:
            audio = InputError("cue_times_invalid", "This cue ends before it starts. Correct its times.")
        elif cue.start >= recording.duration or cue.end > recording.duration + CUE_END_TOLERANCE_SECONDS:
            detail = f"The recording ends at {recording.duration:.1f} s. Check that this is its transcript."
            audio = InputError("cue_past_the_end", detail)
        elif cue.end - cue.start > recording.limits.max_clip_seconds:
            audio = make_too_long_error(recording.limits.max_clip_seconds)
        else:
            samples = buffer.read_range(cue.start - padding, cue.end + padding)[:, channel].copy()
            audio = Clip(samples, recording.reader.warnings + (SENTENCE_FRAGMENT,) * utterance.is_fragment)
        yield UtteranceInput(cue, channel, "given", audio)


def _assign_channels(recording: Recording, cues: Sequence[Cue]) -> list[int]:
    """A cue on a copy of the selected channel is given to that one."""
    if not recording.has_audio:
        return [cue.channel or 0 for cue in cues]
    copies = {recording.activity.find_source_channel(channel): channel for channel in recording.selected_channels}
    return [copies.get(channel, channel) for channel in recording.activity.assign_channels(cues)]


def _find_speakers(recording: Recording, cues: Sequence[Cue]) -> list[str | None]:
    spans = [(cue.start, cue.end) for cue in cues]
    names = {channel: find_speakers(turns, spans) for channel, turns in recording.turns.items()}
    channels = enumerate(_assign_channels(recording, cues))
    return [names[channel][index] if channel in names else None for index, channel in channels]


def _mark_speaker_changes(recording: Recording, cues: Sequence[Cue]) -> list[Cue]:
    """Without punctuation, nothing else would separate two speakers' words. A clause is never split."""
    marked = list(cues[:1])
    for (previous, cue), names in zip(pairwise(cues), pairwise(_find_speakers(recording, cues)), strict=True):
        is_change = names[0] != names[1] and not has_open_clause(previous.text)
        marked.append(replace(cue, starts_turn=cue.starts_turn or is_change))
    return marked


def _select_channel(recording: Recording, selected: int) -> None:
    # A cue outside the audio has no channel, and must still get its error.
    kept = [
        (utterance, selected)
        for utterance, channel in recording.utterances
        if channel == selected or (recording.has_audio and utterance.cue.start >= recording.duration)
    ]
    if count := len(recording.utterances) - len(kept):
        detail = f"{count} utterance(s) are spoken on another channel than {selected}, and were not scored."
        if not kept:
            raise InputError("no_cues_on_channel", f"All {detail} Leave out the channel.")
        recording.warn("other_channel_cues", detail)
    recording.utterances = kept


def _get_media_offset(offsets: Mapping[str, float], audio_name: str) -> float:
    """The offset of the linked file that has the audio's name or, failing that, its suffix."""
    audio = PurePath(audio_name.casefold())
    by_name = {PurePath(name.casefold()): offset for name, offset in offsets.items()}
    for candidates in (
        {offset for name, offset in by_name.items() if name == audio},
        {offset for name, offset in by_name.items() if name.stem == audio.stem},
        {offset for name, offset in by_name.items() if name.suffix == audio.suffix},
        set(offsets.values()) or {0.0},
    ):
        if len(candidates) == 1:
            return candidates.pop()
    names = ", ".join(f"{name[:80]} ({offset:g} s)" for name, offset in list(offsets.items())[:10])
    detail = f"The ELAN file links media with different offsets: {names}. Give the audio file one of those names."
    raise InputError("transcript_media_ambiguous", detail)
