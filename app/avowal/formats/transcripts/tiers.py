"""Selects the TextGrid or ELAN tiers that hold speech."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from avowal.formats.transcripts.cues import Cue, Transcript

_WORD_TIER = re.compile(r"(?:^|[\W_])(?:words?|ort-mau)$", re.IGNORECASE)
_ANNOTATION_TIER = re.compile(
    r"(?:^|[\W_])(?i:phones?|phonemes?|syllables?|comments?|notes?|gloss(?:es)?|translations?|gestures?|gaze|tones"
    r"|morphemes?|silences)$|^(?:ft|ge|gl|mb|ps|pos|nt|MAU|MAS|KAN|KAN-MA[US])$"
)
# Forced aligners and `avowal score` write single tokens to tiers with these names. With phrases, they are speech.
_TOKEN_TIER = re.compile(r"(?:^|[\W_])(?:segments|belief|sincerity|speech act)(?: \(\d+\))?$", re.IGNORECASE)
# The name of an only tier that says nothing of who speaks.
_GENERIC_NAME = re.compile(r"(?i)default|speech|text|transcript(?:ion)?|(?:utterance|sentence|phrase)s?|tier ?\d*")
_IDENTIFIER = re.compile(r"[^\s\d]*+\d[\w.:/-]*+(?<!\.)|\w++ \d++")


@dataclass(frozen=True)
class Tier:
    name: str
    cues: list[Cue]
    # ELAN declares that the tier divides its parent's annotations in time.
    is_subdivision: bool = False

    @property
    def type_name(self) -> str:
        """ELAN's convention for names is `type@participant`."""
        return self.name.partition("@")[0].strip()

    @property
    def has_phrases(self) -> bool:
        return any(" " in cue.text for cue in self.cues)

    @property
    def has_words(self) -> bool:
        return bool(_WORD_TIER.search(self.type_name)) or (self.is_subdivision and not self.has_phrases)

    @property
    def has_speech(self) -> bool:
        return not (
            _ANNOTATION_TIER.search(self.type_name)
            or (_TOKEN_TIER.search(self.type_name) and not self.has_phrases)
            or all(_IDENTIFIER.fullmatch(cue.text) for cue in self.cues)
        )


def build_transcript(candidates: Sequence[Tier], all_tiers: Sequence[Tier]) -> Transcript:
    """From the utterance tiers among `candidates` or, if there are none, from the word tiers."""
    # `avowal score` repeats a speaker's words in a tier of statements.
    statement_names = {f"{tier.name} statement" for tier in candidates}
    speech = [tier for tier in candidates if tier.has_speech and tier.name not in statement_names]
    utterance_tiers = [tier for tier in speech if not tier.has_words]
    selected = utterance_tiers or speech
    selected_ids = set(map(id, selected))
    skipped = tuple(tier.name for tier in all_tiers if tier.cues and id(tier) not in selected_ids)
    cues = [cue for tier in selected for cue in tier.cues]
    if len(selected) == 1 and _GENERIC_NAME.fullmatch(selected[0].name):
        cues = [replace(cue, speaker=None) if cue.speaker == selected[0].name else cue for cue in cues]
    if utterance_tiers:
        return Transcript(cues, "annotation", skipped)
    # Montreal Forced Aligner names a speaker's tier `Anna - words`.
    words = [replace(cue, speaker=_WORD_TIER.sub("", cue.speaker or "").strip(" -") or None) for cue in cues]
    return Transcript(words, "annotation" if any(tier.has_phrases for tier in selected) else "word", skipped)
