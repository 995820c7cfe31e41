"""Reads any common audio or video file: whole as a clip, or block by block as a recording."""

import io
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import BinaryIO

import av
import numpy as np
import soxr
from av.container import InputContainer
from av.stream import Disposition

from avowal.audio.clip import SAMPLE_RATE, Clip, Floats, downmix, make_too_long_error
from avowal.audio.sources import MAX_CHANNELS
from avowal.audio.timeline import GAP_TOLERANCE_SECONDS, Timeline
from avowal.errors import InputError, NotAudioError
from avowal.results import Notice

# Self-contained formats only: a playlist would make FFmpeg open other files.
CONTAINERS = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,eac3,flac,flv,gsm,loas,matroska,mov,mp3,mpeg,mpegts,"
    "nistsphere,ogg,voc,w64,wav,wv"
)
# With the duration, these bound the memory and the time that one file can take.
MIN_RATE, MAX_RATE = 4_000, 384_000
# Samples converted at a time: codecs' own frames are so small that Python would be the cost.
BLOCK = 65_536
# More overlap than joins and clock drift explain.
MAX_OVERLAP_SHARE = 0.1
# Recorders that write to a pipe put a size at least this large in the header.
UNKNOWN_SIZE = 0x7F00_0000
TAGS = (b"ID3", b"TAG", b"APE")
# A packet this small that does not decode is padding, or a telephone codec's silence descriptor.
FILLER_BYTES = 8

DAMAGED = Notice(
    code="audio_damaged", detail="Part of the file is missing or could not be decoded. The rest was scored."
)
OTHER_TRACKS = Notice(
    code="other_tracks_ignored", detail="The file has several audio tracks. Only the default one was scored."
)


def decode(audio: bytes | BinaryIO, max_seconds: float, channel: int | None = None) -> Clip:
    """All channels mixed, or the one at index `channel`."""
    return read_whole_clip(
        AudioStreamReader(io.BytesIO(audio) if isinstance(audio, bytes) else audio, max_seconds), channel
    )


def read_whole_clip(reader: AudioStreamReader, channel: int | None) -> Clip:
    channels = np.concatenate(list(reader))
    return Clip(select_channel(channels, channel), reader.warnings)


def select_channel(channels: Floats, channel: int | None) -> Floats:
    check_channel(channel, channels.shape[1])
    return downmix(channels) if channel is None else channels[:, channel].copy()


def check_channel(channel: int | None, count: int) -> None:
    if channel is not None and not 0 <= channel < count:
        raise InputError(
            "no_such_channel", f"Channel {channel} was asked for, but the audio has {count}. Channels count from 0."
        )


class AudioStreamReader:
    """The default audio track as blocks shaped (time, channels) at 16 kHz. Each iteration starts afresh.

    With `fill_gaps`, gaps become silence and overlaps are dropped, so that positions are those of a player.
    """

    def __init__(self, file: BinaryIO, max_seconds: float, fill_gaps: bool = False) -> None:
        self._file = file
        self._max_seconds = max_seconds
        self._fill_gaps = fill_gaps
        self.warnings: tuple[Notice, ...] = ()
        self.track_index = self.channel_count = 0

    def __iter__(self) -> Iterator[Floats]:
        width = 0
        with self._open() as container:
            # A stream may change its rate or layout midway.
            runs = groupby(self._iterate_frames(container), lambda f: (f.sample_rate, f.layout.name, f.format.name))
            for (rate, _, _), run in runs:
                for block in _resample_frames(run, rate):
                    width = self.channel_count = width or block.shape[1]
                    yield block if block.shape[1] == width else np.tile(downmix(block)[:, None], width)
        if not width:
            raise InputError("audio_empty", "The file has a header but no sound. Record or export it again.")

    def _open(self) -> InputContainer:
        size = self._file.seek(0, io.SEEK_END)
        if not size:
            raise InputError("audio_empty", "The audio file is empty. Check that it was saved and attached.")
        options = {"protocol_whitelist": "none", "format_whitelist": CONTAINERS}
        # FFmpeg hides that a WAV or an AIFF is shorter than its header says, and skips any excess.
        self._file.seek(0)
        if (head := self._file.read(8)).startswith((b"RIFF", b"FORM")):
            header_length = 8 + int.from_bytes(head[4:], "little" if head.startswith(b"RIFF") else "big")
            # Enough to find DTS that is labelled as PCM. The usual search is most of a clip's decoding.
            options["max_probe_packets"] = "2"
            self._file.seek(min(header_length, size))
            if size + 1024 < header_length < UNKNOWN_SIZE:
                self._warn(DAMAGED)
            elif size > header_length + 1024 and self._file.read(3) not in TAGS:
                # The recorder stopped before it could update the header.
                options["ignore_length"] = "1"
        self._file.seek(0)
        try:
            return av.open(_UnnamedFile(self._file), "r", options=options)
        # A damaged header can also make FFmpeg seek to a position that the file rejects.
        except (av.FFmpegError, ValueError, OverflowError, OSError) as error:
            raise _make_undecodable_error() from error

    def _iterate_frames(self, container: InputContainer) -> Iterator[av.AudioFrame]:
        if not container.streams.audio:
            raise NotAudioError("no_audio_track", "The file has no audio track. Send one with sound.")
        if len(container.streams.audio) > 1:
            self._warn(OTHER_TRACKS)
        is_default = [bool(stream.disposition & Disposition.default) for stream in container.streams.audio]
        self.track_index = is_default.index(True) if any(is_default) else 0
        header_length = _get_header_duration(container, container.streams.audio[self.track_index])
        if header_length > self._max_seconds + GAP_TOLERANCE_SECONDS:
            raise make_too_long_error(self._max_seconds)
        timeline = Timeline((container.start_time or 0) / av.time_base, container.format.name)
        seconds = overlap_seconds = 0.0
        for frame in self._decode_packets(container):
            if not MIN_RATE <= frame.sample_rate <= MAX_RATE or frame.layout.nb_channels > MAX_CHANNELS:
                raise InputError(
                    "audio_unsupported",
                    f"The audio has {frame.layout.nb_channels} channel(s) at {frame.sample_rate} Hz. "
                    f"Convert it to at most {MAX_CHANNELS} channels at {MIN_RATE} to {MAX_RATE} Hz.",
                )
            duration = frame.samples / frame.sample_rate
            gap, is_overlap = timeline.advance(frame.time, duration)
            if gap and seconds and container.format.name != "amr":
                self._warn(DAMAGED)
            if is_overlap and self._fill_gaps:
                overlap_seconds += duration
                if overlap_seconds > 1 + MAX_OVERLAP_SHARE * seconds:
                    self._warn(DAMAGED)
                if overlap_seconds > self._max_seconds:
                    raise make_too_long_error(self._max_seconds)
                continue
            # Counted as it decodes: headers can be wrong, and a tiny file can hold hours.
            seconds += duration + gap * self._fill_gaps
            if round(seconds, 6) > self._max_seconds:
                raise make_too_long_error(self._max_seconds)
            if gap and self._fill_gaps:
                yield from _generate_silence(frame, round(gap * frame.sample_rate))
            yield frame
        if not seconds and DAMAGED in self.warnings and container.format.name not in ("wav", "aiff"):
            raise _make_undecodable_error()
        if max(seconds, timeline.position) < header_length - GAP_TOLERANCE_SECONDS:
            self._warn(DAMAGED)

    def _decode_packets(self, container: InputContainer) -> Iterator[av.AudioFrame]:
        try:
            for packet in container.demux(container.streams.audio[self.track_index]):
                try:
                    yield from packet.decode()
                except av.FFmpegError:
                    if packet.size > FILLER_BYTES:
                        self._warn(DAMAGED)
        except av.FFmpegError, ValueError, OverflowError, OSError:
            self._warn(DAMAGED)

    def _warn(self, notice: Notice) -> None:
        self.warnings = tuple(dict.fromkeys((*self.warnings, notice)))


class _UnnamedFile:
    """Hides a file's name, so that its content alone decides the format."""

    def __init__(self, file: BinaryIO) -> None:
        self.read, self.seek, self.tell = file.read, file.seek, file.tell


def _get_header_duration(container: InputContainer, stream: av.AudioStream) -> float:
    """The track's length where the file records it; 0 where FFmpeg would guess it from the bit rate."""
    kind = container.format.name.split(",")[0]
    if kind == "matroska" and len(container.streams) == 1:
        return ((container.duration or 0) - (container.start_time or 0)) / av.time_base
    # An MP3 has a start time only if it has the header that counts its frames.
    if kind in ("flac", "mov", "wav") or (kind == "mp3" and stream.start_time):
        return float((stream.duration or 0) * (stream.time_base or 0))
    return 0


def _generate_silence(like: av.AudioFrame, samples: int) -> Iterator[av.AudioFrame]:
    for start in range(0, samples, BLOCK):
        frame = av.AudioFrame(like.format.name, like.layout.name, min(BLOCK, samples - start))
        frame.sample_rate = like.sample_rate
        for plane in frame.planes:
            plane.update((b"\x80" if like.format.bits == 8 else b"\0") * plane.buffer_size)
        yield frame


def _resample_frames(frames: Iterable[av.AudioFrame], rate: int) -> Iterator[Floats]:
    resampler = None
    for frame in _buffer_frames(frames):
        count = frame.layout.nb_channels
        block = np.asarray(frame.to_ndarray(), dtype=np.float32).reshape(-1, count)
        if rate != SAMPLE_RATE:
            resampler = resampler or soxr.ResampleStream(rate, SAMPLE_RATE, count)
            block = resampler.resample_chunk(block)
        yield block
    if resampler:
        yield resampler.resample_chunk(block[:0], last=True)


def _buffer_frames(frames: Iterable[av.AudioFrame]) -> Iterator[av.AudioFrame]:
    """As interleaved floats, a block at a time."""
    queue, to_float = av.AudioFifo(), av.AudioResampler(format="flt", threads=1)
    for frame in frames:
        # The queue refuses timestamps that skip.
        frame.pts = None
        queue.write(frame)
        if queue.samples >= BLOCK:
            yield from to_float.resample(queue.read())
    if queue.samples:
        yield from to_float.resample(queue.read())


def _make_undecodable_error() -> NotAudioError:
    return NotAudioError(
        "audio_undecodable",
        "The file is not audio, or its start or its index is missing. "
        "Send a complete WAV, FLAC, MP3, M4A, Ogg, WebM or similar file.",
    )
