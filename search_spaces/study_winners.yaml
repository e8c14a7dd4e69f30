# The two winners of study_search, which a new search might not find again. For --preset study.
# Both were chosen on validation, so nothing is left to choose here.
title: The winners of the IU X-ray study
recipe: paper_cycled
seeds: 3

arms:
  tuned:  # as recipes/tuned.yaml
    text.cues: true
    loss: {cm: 10, cyc: 3, adv: 0.25, ae: 5, label: 10}
    contrast.temperature: 0.05
    decoder.local_dropout: 0.7
    sampling: {images: 0.3, reports: 0.6}
    generate: {length_penalty: 1, drop_repeats: true}
  paper:
    loss: {cm: 1, cyc: 0.1, adv: 0, ae: 0.5}
    contrast.temperature: 0.2
    decoder.trained_on: encoded
    generate.beam_size: 6

table:
  metrics: [bleu_1, bleu_4, meteor, findings_f1, findings_lift]
