"""The values that a text encoder which finds claims gives for each token, by their index."""

from typing import get_args

from avowal.results import SpeechAct

SPEECH_ACTS: tuple[SpeechAct, ...] = get_args(SpeechAct)
# The score of the token's claim.
SCORE = 0
# The logit of its weight in the utterance's score. It selects the main claim, or the one that a proposition is about.
SALIENCE = 1
# The logit of being part of a marker.
MARKER = 2
# The logit of its claim's being negated.
CLAIM_NEGATION = 3
# The logits of being outside any claim, of beginning one and of continuing one.
TAGS = slice(4, 7)
OUTSIDE, BEGIN, INSIDE = range(3)
# The logits of the speech acts, which are read from the first token.
ACTS = slice(7, 7 + len(SPEECH_ACTS))
# The rest are the same for every token. These are the logits that the proposition is about something else,
# that it has the opposite of the claim's predicate, and that it is negated.
MISMATCH, OPPOSITION, PROPOSITION_NEGATION = range(ACTS.stop, ACTS.stop + 3)
# From those and `CLAIM_NEGATION`: 1 if the proposition repeats the claim, -1 if it denies it and 0 if neither.
AGREEMENT = PROPOSITION_NEGATION + 1
CHANNEL_COUNT = AGREEMENT + 1
