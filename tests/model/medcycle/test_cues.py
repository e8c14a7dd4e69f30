"""`text.cues`: from the training texts to the beam search."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from medcycle.errors import InputError
from medcycle.model.config.trial import NetworkSettings, TextSettings
from medcycle.model.data.text.tokens import Tokenizer
from medcycle.model.data.text.vocabulary import Vocabulary, sentences_of
from medcycle.model.decoding.decoder import Written
from medcycle.model.decoding.search import beam_search
from medcycle.model.decoding.transformer import TransformerDecoder
from medcycle.model.labels import load_labeller
from medcycle.model.labels.schema import FINDINGS, POSITIVE
from medcycle.model.medcycle.config import CuedGenerateSettings
from medcycle.model.medcycle.cued_sentences import edit_to_cues
from medcycle.model.medcycle.cues import CuedDecoder, ForceCues
from medcycle.model.methods import build_config, build_network
from medcycle.model.networks.buckets import Vectors
from medcycle.model.networks.layers import WordEmbedding
from medcycle.model.networks.tokens import END, PAD, RESERVED, START
from medcycle.model.scoring.cleaning import clean_report
from medcycle.model.scoring.defects import has_contradiction
from tests.invented import vocabulary_of

SENTENCES = [
    "No pneumothorax.",
    "Small left effusion.",
    "The heart is enlarged.",
    "Possible pneumonia.",
    "There is edema and a rib fracture.",
]
VOCABULARY = vocabulary_of(SENTENCES, 1)
CUED = {"text.cues": True, "loss.label": 1}
SIZE = NetworkSettings(width=16, heads=2, feed_forward=16, decoder_layers=2, dropout=0)


def transformer(words, max_tokens):
    return TransformerDecoder(SIZE, WordEmbedding(len(words) + 13, 16), words, max_tokens).eval()


encode_cued, encode_only_cued = (
    CuedDecoder(transformer(VOCABULARY, 60), incidental=incidental).target_encoder
    for incidental in (True, False)
)


def test_sentences_that_state_findings_come_first_after_their_cues():
    names = [*RESERVED, *VOCABULARY.words, *(f"[{name}]" for name in FINDINGS)]
    (row,) = encode_cued(VOCABULARY, [" ".join(SENTENCES)], 30)
    assert " ".join(names[token] for token in row if token != PAD) == (
        "[Cardiomegaly] the heart is enlarged . [Edema] [Fracture] there is edema and a rib "
        "fracture . [Pleural Effusion] small left effusion . no pneumothorax . possible pneumonia "
        ". <end>"
    )


@given(st.lists(st.lists(st.sampled_from(SENTENCES), max_size=4).map(" ".join), min_size=1))
def test_cueing_loses_and_adds_no_word(reports):
    cued, plain = encode_cued(VOCABULARY, reports, 60), VOCABULARY.encode(reports, 60)
    words = np.where(cued < len(VOCABULARY), cued, PAD)
    np.testing.assert_array_equal(np.sort(words), np.sort(plain))


def test_sentences_that_no_cue_calls_for_can_be_left_out():
    whole = ["No pneumothorax. Possible pneumonia. Hiatal hernia. Small left effusion.", "Hernia."]
    left = ["No pneumothorax. Small left effusion.", "Hernia."]
    np.testing.assert_array_equal(
        encode_only_cued(VOCABULARY, whole, 20), encode_cued(VOCABULARY, left, 20)
    )


def test_cued_and_plain_reports_are_cached_apart(tmp_path):
    reports = [*SENTENCES, "Possible pneumonia. No pneumothorax."]
    for encoder in (Vocabulary.encode, encode_cued, encode_only_cued):
        texts = Tokenizer(VOCABULARY, TextSettings(max_tokens=12), tmp_path)
        expected = encoder(VOCABULARY, reports, 12)
        np.testing.assert_array_equal(texts.reports(reports, encoder)[:, 0], expected)


def test_the_probabilities_are_those_that_the_label_loss_trains(tiny_config):
    network = build_network(tiny_config(CUED), VOCABULARY).eval()
    images = torch.randint(256, (3, 32, 32), dtype=torch.uint8)
    trained = network.classify(network.step({"images": images}).i2r_z_i).sigmoid()
    torch.testing.assert_close(network.finding_probabilities(images), trained)


@torch.no_grad()
def plain_search(decoder, vectors, cues, words, beams, max_tokens, penalty):
    """One report, no cache and no early stop."""
    memory = Vectors(vectors[None], torch.ones(1, len(vectors), dtype=torch.bool))
    kept, (stop,) = [(0.0, [START])], words.ids(["."])
    for _ in range(max_tokens - 1):
        candidates = [beam for beam in kept if beam[1][-1] == END]
        for score, tokens in (beam for beam in kept if beam[1][-1] != END):
            left = [cue for cue in cues if cue not in tokens]
            if left and tokens[-1] in (START, stop):
                candidates.append((score, [*tokens, left[0]]))
                continue
            allowed = [word for word in range(len(words)) if word != END or not left]
            logits = decoder(torch.tensor([tokens]), decoder.start(memory))[0, -1, allowed]
            candidates += [
                (score + log_p, [*tokens, word])
                for word, log_p in zip(allowed, logits.log_softmax(0).tolist(), strict=True)
                if word not in (PAD, START)
            ]
        kept = sorted(candidates, key=lambda c: -c[0] / (len(c[1]) - 1) ** penalty)[:beams]
    return [token for token in kept[0][1][1:] if token != END]


@pytest.mark.parametrize(("beams", "penalty"), [(1, 0), (3, 0.5), (6, 0)])
def test_the_search_follows_each_reports_own_cues(beams, penalty):
    words, counts, lengths = Vocabulary([".", "a"]), set(), set()
    for seed in range(4):
        torch.manual_seed(seed)
        decoder = transformer(words, 10)
        memory = Vectors(4 * torch.randn(6, 2, 16), torch.ones(6, 2, dtype=torch.bool))
        constraint = ForceCues(torch.rand(6, 13) < 0.1, len(words), *words.ids(["."]))
        found = beam_search(decoder, memory, beams, penalty, constraint)
        for row, tokens in enumerate(found):
            cues = (len(words) + constraint.wanted[row].nonzero()[:, 0]).tolist()
            vectors = memory.values[row]
            assert tokens == plain_search(decoder, vectors, cues, words, beams, 10, penalty)
            counts.add(sum(token >= len(words) for token in tokens))
            lengths.add(len(tokens))
    assert {0, 1, 2} <= counts and len(lengths) > 2


@pytest.fixture
def cued(tiny_config):
    """A network that gives Cardiomegaly a probability of 0.3 and Edema one of 0.6."""
    torch.manual_seed(0)
    network = build_network(tiny_config(CUED), VOCABULARY)
    probabilities = torch.full([13], 0.01).index_put(
        [torch.tensor([1, 4])], torch.tensor([0.3, 0.6])
    )
    torch.nn.init.zeros_(network.classifier.weight)
    network.classifier.bias.data = probabilities.logit()
    return network


@pytest.mark.parametrize(("threshold", "columns"), [(0.25, [1, 4]), (0.5, [4]), (0.7, [])])
def test_findings_above_the_threshold_are_cued_and_no_cue_is_printed(cued, threshold, columns):
    read, (stop,) = [], VOCABULARY.ids(["."])
    cued.decoder.inner.output.bias.data[stop] = 50
    cued.decoder.inner.register_forward_pre_hook(
        lambda _, inputs: read.append(int(inputs[0][0, 0]))
    )
    cued.config = cued.config.updated({"generate.threshold": threshold, "generate.beam_size": 1})
    (report,) = cued.reports(np.zeros((1, 32, 32), np.uint8))
    assert [token - len(VOCABULARY) for token in read if token >= len(VOCABULARY)] == columns
    assert report.split() == ["."] * (11 - len(columns))


def test_a_cued_decoder_saves_and_loads_the_inner_one_under_its_own_names(cued, tiny_config):
    """Released checkpoints hold these names."""
    plain = build_network(tiny_config({"loss.label": 1}), VOCABULARY)
    assert list(cued.state_dict()) == list(plain.state_dict())
    other = build_network(tiny_config(CUED), VOCABULARY)
    other.load_state_dict(cued.state_dict())
    torch.testing.assert_close(list(other.parameters()), list(cued.parameters()))


def test_attention_is_taken_with_the_cues_and_repeats_that_are_not_printed(cued):
    read, first = [], len(VOCABULARY)
    cued.decoder.inner.register_forward_pre_hook(
        lambda _, inputs: read.extend(inputs[0][0].tolist())
    )
    image = torch.zeros(32, 32, dtype=torch.uint8)
    edema, heart = (VOCABULARY.ids([word, "."]) for word in ("edema", "heart"))
    tokens = [first + 1, *edema, first + 4, *edema, *heart]
    whole = cued.attention_maps(image, Written("edema . heart .", tokens))
    assert read == [START, *tokens[:-1]]
    assert [sentence for sentence, _ in whole] == ["edema .", "heart ."]
    assert [weights.sum() for _, weights in whole] == pytest.approx([1] * 2)
    edited = cued.attention_maps(image, Written("there is a fracture . heart .", tokens))
    np.testing.assert_equal(edited, whole[1:])


GROUNDED = CuedGenerateSettings(drop_contradictions=True, drop_broken=True, state_cued=True)
EFFUSION, MILD, RIB = "Pleural Effusion", {"size": "mild"}, {"site": "rib"}


@pytest.mark.parametrize(
    ("written", "cues", "report"),
    [
        ("small left effusion . no edema .", {EFFUSION: {"size": "small", "side": "left"}}, None),
        ("no effusion . no edema .", {EFFUSION: {}}, "there is a pleural effusion . no edema ."),
        ("the lungs are clear .", {"Atelectasis": {}}, "there is atelectasis ."),
        ("opacity . no focal airspace disease .", {"Lung Opacity": {}}, "opacity ."),
        ("rib fracture . bony structures are intact .", {"Fracture": RIB}, "rib fracture ."),
        ("mild edema . pulmonary vasculature is normal .", {"Edema": MILD}, "mild edema ."),
        ("the heart is enlarged . no edema .", {}, "no edema ."),
        ("no edema . the heart is", {"Cardiomegaly": {}}, "the heart is enlarged . no edema ."),
        # A side, site or size is stated where it was predicted, and nowhere else.
        ("left effusion .", {EFFUSION: {"side": "right"}}, "there is a right pleural effusion ."),
        ("small left effusion .", {EFFUSION: {}}, "there is a pleural effusion ."),
        ("effusion .", {EFFUSION: {"side": "left"}}, "there is a left pleural effusion ."),
        ("lingular atelectasis .", {"Atelectasis": {}}, "there is atelectasis ."),
        ("a 9 mm nodule .", {"Lung Lesion": {}}, "there is a pulmonary lesion ."),
        ("the heart is severely enlarged .", {"Cardiomegaly": {}}, "the heart is enlarged ."),
        ("heart size is mildly enlarged .", {"Cardiomegaly": MILD}, None),
        ("the left lung is clear . no right effusion . no edema .", {}, "no edema ."),
        (
            "possible hilar mass . small hiatal hernia . no large effusion .",
            {},
            "no large effusion .",
        ),
    ],
)
def test_a_report_says_what_was_cued_and_nothing_against_it(written, cues, report):
    assert " ".join(edit_to_cues(sentences_of(written), cues, GROUNDED)) == (report or written)
    assert " ".join(edit_to_cues(sentences_of(written), cues, CuedGenerateSettings())) == written


@given(st.sets(st.sampled_from(FINDINGS)), st.lists(st.sampled_from(SENTENCES), max_size=5))
def test_whatever_was_written_the_labeller_finds_just_the_cues(cues, written):
    report = " ".join(
        edit_to_cues([*map(clean_report, written)], {cue: {} for cue in sorted(cues)}, GROUNDED)
    )
    (labels,) = load_labeller().label([report])[:, 1:]
    assert {name for name, label in zip(FINDINGS, labels, strict=True) if label == POSITIVE} == cues
    assert not has_contradiction(report)


def test_cues_that_would_not_fit_come_before_the_report_is_cut(cued):
    cued.decoder.inner.output.bias.data[VOCABULARY.ids(["small"])] = 50  # it never ends a sentence
    cued.config = cued.config.updated({"generate.state_cued": True, "generate.drop_broken": True})
    (report,) = cued.reports(np.zeros((1, 32, 32), np.uint8))
    assert report == "the heart is enlarged . there is pulmonary edema ."


@pytest.mark.parametrize(
    ("changes", "message"),
    [({}, "loss.label"), ({"method": "kgae"}, "MedCycle"), (CUED | {"pairs.share": 1}, "pairs")],
)
def test_cues_without_a_trained_classifier_are_refused(changes, message):
    with pytest.raises(InputError, match=message):
        build_config({"text.cues": True} | changes)
