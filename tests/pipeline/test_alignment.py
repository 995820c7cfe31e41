from avowal.audio.clip import SAMPLE_RATE
from avowal.audio.sounds import Sound
from avowal.pipeline.alignment import align_words, find_skipped_runs, fit_words_to_sounds, merge_spoken_numbers
from avowal.tasks.asr.postprocess import RecognizedWord


def align(words, *spans):
    """Each word is (text, start, end), and each span a sound's (start, end)."""
    sounds = [Sound(round(start * SAMPLE_RATE), round(end * SAMPLE_RATE), 0, True) for start, end in spans]
    return merge_spoken_numbers(align_words([RecognizedWord(*word, True) for word in words], sounds))


def fit_spans(aligned):
    words, wordless = fit_words_to_sounds(aligned)
    return [(word.text, word.start, word.end) for word in words], [sound.span for sound in wordless]


def test_word_that_stretches_over_a_pause_covers_only_its_sound():
    assert fit_spans(align([("so", 0, 1), ("yes", 1, 4)], (0, 1), (3, 4))) == ([("so", 0, 1), ("yes", 3, 4)], [])


def test_early_first_word_moves_to_its_sentence():
    aligned = align([("Fine.", 0, 0.9), ("I", 0.9, 1.1), ("agree.", 3, 4)], (0, 1), (3, 4))
    assert [[word.text for word in item.words] for item in aligned] == [["Fine."], ["I", "agree."]]


def test_sound_without_words_is_retried_and_reported():
    aligned = align([("Yes.", 0, 1), ("...", 3, 4)], (0, 1), (3, 4))
    assert find_skipped_runs(aligned) == [aligned[1:]]
    assert fit_spans(aligned)[1] == [(3, 4)]


def test_filler_joins_the_adjoining_word():
    aligned = align([("Yes.", 0.7, 1.5)], (0, 0.5), (0.75, 1.5))
    assert (find_skipped_runs(aligned), fit_spans(aligned)) == ([], ([("Yes.", 0, 1.5)], []))


def test_number_covers_all_its_spoken_digits():
    aligned = align([("60297.", 3, 4)], (0, 0.5), (1.25, 2.5), (3, 4))
    assert (find_skipped_runs(aligned), fit_spans(aligned)) == ([], ([("60297.", 0, 4)], []))
