"""Licence terms and attribution of the public corpora, and the audio base model."""

from avowal.bundles.bundle import DataSource

WHISPER = "openai/whisper-base"

SOURCES = {
    source.name: source
    for source in [
        DataSource(
            name="cb-prosody",
            terms="None stated. The audio is from Switchboard, which is the LDC's: research only.",
            credit="Mahler, de Marneffe and Lai 2020 (ratings); Murzaku, Soubki and Rambow 2024 (clips)",
        ),
        DataSource(name="commitmentbank", terms="None stated.", credit="de Marneffe, Simons and Tonhauser 2019"),
        DataSource(
            name="switchboard-acts",
            terms="From Switchboard: research only.",
            credit="The Switchboard Dialog Act Corpus (Stolcke et al. 2000)",
        ),
        DataSource(name="verb-veridicality", terms="None stated.", credit="Ross and Pavlick 2019"),
        DataSource(
            name="synthetic",
            terms="Model-written and model-labelled for this project; MIT.",
            credit="Its probability phrases follow Kucharski 2026 (CAPphrase, CC BY 4.0)",
        ),
        DataSource(
            name="sarcasm-en",
            terms="Excerpts of commercial television: research only, never to be redistributed.",
            credit="Castro et al. 2019 (MUStARD) and the MUStARD++ authors (LREC 2022); "
            "audio prepared by Gao, Nayak and Coler 2024",
        ),
        DataSource(name="intonation-en", terms="CC BY-NC 4.0.", credit="Goodhue, Harrison, Su and Wagner 2016"),
        DataSource(
            name="trustworthy-en", terms="CC BY 4.0.", credit="Maltezou-Papastylianou, Scherer and Paulmann 2025"
        ),
        DataSource(name="harper-valley", terms="CC BY 4.0.", credit="Gridspace and Stanford (arXiv:2010.13929)"),
        DataSource(
            name="irony-fr",
            terms="None stated: research only, never to be redistributed.",
            credit="Wittmann and co-workers, University of Geneva",
        ),
    ]
}


def get_data_source(name: str) -> DataSource:
    return SOURCES.get(name) or DataSource(name=name, terms="Supplied by whoever trained this model.")
