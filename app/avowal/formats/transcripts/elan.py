"""Reads ELAN annotation files."""

import re
from collections import defaultdict
from dataclasses import replace
from urllib.parse import unquote
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from avowal.formats.transcripts.cues import Cue, Transcript, make_unreadable_error, make_untimed_error
from avowal.formats.transcripts.tiers import Tier, build_transcript

Span = tuple[float, float]

# An upper estimate of the duration of an annotation that has an unaligned boundary.
BASE_SECONDS, SECONDS_PER_CHARACTER = 1.0, 0.08
_TRANSCRIPTION_TIER = re.compile(r"transcri|utterance|ortho|(?:^|[\W_])(?:tx|text|trs)(?:$|[\W_])", re.IGNORECASE)


def is_elan(head: str) -> bool:
    return head.lstrip().startswith("<") and "<ANNOTATION_DOCUMENT" in head


def read_elan(content: bytes) -> Transcript:
    if b"<!ENTITY" in content.replace(b"\0", b""):
        raise make_unreadable_error("ELAN", "it declares XML entities, which ELAN never writes")
    try:
        document = ElementTree.fromstring(content.lstrip())
        offsets = {
            re.split(r"[/\\]", unquote(media.get("MEDIA_URL", "")))[-1]: float(media.get("TIME_ORIGIN") or 0) / 1000
            for media in document.iter("MEDIA_DESCRIPTOR")
        }
        return replace(_read_tiers(document), media_offsets=offsets)
    except KeyError as error:
        raise make_unreadable_error("ELAN", f"{str(error)[:60]} is missing. Save it again in ELAN") from error
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise make_unreadable_error("ELAN", f"it is truncated or malformed ({str(error)[:80]})") from error


def _read_tiers(document: Element) -> Transcript:
    slots = {slot.attrib["TIME_SLOT_ID"]: slot.get("TIME_VALUE") for slot in document.iter("TIME_SLOT")}
    slot_order = {slot_id: index for index, slot_id in enumerate(slots)}
    constraints = {kind.get("LINGUISTIC_TYPE_ID"): kind.get("CONSTRAINTS") for kind in document.iter("LINGUISTIC_TYPE")}
    children = defaultdict(list)
    for element in document.findall("TIER"):
        children[element.get("PARENT_REF") or None].append(element)
    spans: dict[str, Span] = {}
    # A participant's tiers under one root describe the same speech, so only one of them is read.
    groups: dict[tuple[str, str | None], list[Tier]] = defaultdict(list)
    queue = [(root, root.attrib["TIER_ID"], root.get("PARTICIPANT")) for root in children.pop(None, [])]
    for element, root_name, parent_participant in queue:
        name, participant = element.attrib["TIER_ID"], element.get("PARTICIPANT") or parent_participant
        spans |= _align_annotations(element, slots, slot_order)
        cues = _read_cues(element, spans, participant or root_name)
        is_subdivision = constraints.get(element.get("LINGUISTIC_TYPE_REF")) == "Time_Subdivision"
        groups[root_name, participant].append(Tier(name, cues, is_subdivision))
        queue += [(child, root_name, participant) for child in children.pop(name, [])]
    if children:
        raise KeyError(next(iter(children)))
    candidates = [max(tiers, key=_rank_tier) for tiers in groups.values()]
    return build_transcript(candidates, [tier for tiers in groups.values() for tier in tiers])


def _rank_tier(tier: Tier) -> tuple[bool, ...]:
    """Of equal tiers, the one nearest the root wins."""
    return tier.has_speech, not tier.has_words, bool(_TRANSCRIPTION_TIER.search(tier.name))


def _get_text(annotation: Element) -> str:
    return annotation.findtext("ANNOTATION_VALUE", "").strip()


def _align_annotations(tier: Element, slots: dict[str, str | None], slot_order: dict[str, int]) -> dict[str, Span]:
    """Interpolates each unaligned slot between the tier's aligned ones."""
    annotations = [
        (annotation, annotation.attrib["TIME_SLOT_REF1"], annotation.attrib["TIME_SLOT_REF2"])
        for annotation in tier.findall("ANNOTATION/ALIGNABLE_ANNOTATION")
    ]
    first_slots, last_slots = {first for _, first, _ in annotations}, {last for _, _, last in annotations}
    tier_slots = sorted(first_slots | last_slots, key=slot_order.__getitem__)
    aligned = {index: float(value) / 1000 for index, slot in enumerate(tier_slots) if (value := slots[slot])}
    if not aligned:
        if annotations:
            raise make_untimed_error(f"The ELAN tier {tier.attrib['TIER_ID'][:60]!r} is not aligned with the audio.")
        return {}
    values = np.interp(range(len(tier_slots)), list(aligned), list(aligned.values()))
    times = dict(zip(tier_slots, values.tolist(), strict=True))
    spans = {}
    for annotation, first, last in annotations:
        start, end = times[first], times[last]
        estimate = BASE_SECONDS + SECONDS_PER_CHARACTER * len(_get_text(annotation))
        # Beside a gap, or past the last aligned slot, interpolation says little about the duration.
        if not 0 < end - start <= estimate:
            if not slots[last] and last not in first_slots:
                end = start + estimate
            elif not slots[first] and first not in last_slots:
                start = max(0, end - estimate)
        spans[annotation.attrib["ANNOTATION_ID"]] = start, end
    return spans


def _read_cues(tier: Element, spans: dict[str, Span], speaker: str) -> list[Cue]:
    """Annotations that subdivide one parent without times of their own are joined. Adds their spans to `spans`."""
    texts: dict[str, list[str]] = defaultdict(list)
    for annotation in tier.findall("ANNOTATION/*"):
        annotation_id = annotation.attrib["ANNOTATION_ID"]
        timed_id = annotation.get("ANNOTATION_REF", annotation_id)
        spans[annotation_id] = spans[timed_id]
        if text := _get_text(annotation):
            texts[timed_id].append(text)
    return [Cue(*spans[timed_id], " ".join(parts), speaker) for timed_id, parts in texts.items()]
