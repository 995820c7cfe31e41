"""Pairs each short reply in a recording with the yes or no question before it."""

import re
from collections.abc import AsyncGenerator
from contextlib import aclosing

from avowal.formats.transcripts.cues import Cue
from avowal.pipeline.recording import UtteranceInput

MAX_ANSWER_WORDS, MAX_QUESTION_WORDS = 8, 60
MAX_DELAY_SECONDS = 10
_OPENING = r"(?:\W|(?:and|but|so|well|um|uh|okay|now|all right|alright|oh)\b)*+"
_WH_QUESTION = re.compile(rf"{_OPENING}(?:\w+ )?(?:what|where|when|which|who|whom|whose|why|how)\b", re.IGNORECASE)
# A transcript may have no punctuation.
_INVERSION = re.compile(
    rf"{_OPENING}(?:is|are|am|was|were|do|does|did|have|has|had|will|would|can|could|should|shall|may)(?:n't)? "
    r"(?:i|you|he|she|it|we|they|there|that|this|the|your|my)\b[^.!]*$",
    re.IGNORECASE,
)


async def attach_questions(utterances: AsyncGenerator[UtteranceInput]) -> AsyncGenerator[tuple[UtteranceInput, str]]:
    """Each utterance with the question that it may answer, or an empty string."""
    question: Cue | None = None
    async with aclosing(utterances):
        async for utterance in utterances:
            cue, word_count = utterance.cue, len(utterance.cue.text.split())
            is_reply = question and (not cue.speaker or cue.speaker != question.speaker)
            is_answer = (
                question
                and is_reply
                and word_count <= MAX_ANSWER_WORDS
                and cue.start - question.end <= MAX_DELAY_SECONDS
            )
            yield utterance, question.text if question and is_answer else ""
            if _is_yes_no_question(cue.text):
                question = cue
            # A filler, or sound without words, may come between a question and its answer.
            elif cue.text.lower().strip(".,!") not in ("", "um", "uh", "well", "hmm"):
                question = None


def _is_yes_no_question(text: str) -> bool:
    if len(text.split()) > MAX_QUESTION_WORDS:
        return False
    return bool(_INVERSION.match(text)) or (text.endswith("?") and not _WH_QUESTION.match(text))
