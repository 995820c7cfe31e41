"""Serializes a recording's results as one HTML file."""

import html
import json
from collections.abc import Sequence
from string import Template

from avowal.files import get_resource_directory
from avowal.results import SpeakerSummary, Utterance

VIEW_SCRIPTS = ("format.js", "timeline.js", "summary.js", "recording.js")


def serialize_report(
    utterances: Sequence[Utterance],
    speakers: Sequence[SpeakerSummary],
    duration: float,
    title: str,
    proposition: str | None = None,
) -> bytes:
    def read_asset(name: str) -> str:
        return (get_resource_directory("web") / name).read_text(encoding="utf-8")

    data = json.dumps(
        {
            "duration": duration,
            "proposition": proposition,
            "utterances": [utterance.model_dump() for utterance in utterances],
            "speakers": [speaker.model_dump() for speaker in speakers],
        }
    )
    page = Template(read_asset("report.html")).substitute(
        name=html.escape(title),
        style=read_asset("style.css"),
        view="\n".join(map(read_asset, VIEW_SCRIPTS)),
        # No transcript can then close the script element.
        data=data.replace("<", r"\u003c"),
    )
    return page.encode(errors="backslashreplace")
