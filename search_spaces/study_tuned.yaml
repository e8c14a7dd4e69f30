# Each idea taken from the winner, or added to it. For --preset study --recipe tuned.
title: Recipe tuned, one change at a time
test: false
seeds: 3

arms:
  tuned: {}
  no_cues: {text.cues: false}
  no_rare_findings: {sampling: {images: 0, reports: 0}}
  no_normalised_beams: {generate: {length_penalty: 0, drop_repeats: false}}
  identical_positive: {contrast.identical: positive}
  expand: {loss.expand: 5}  # as loss.ae
  real_sentences: {data.pseudo_reports: sentences}
  longer: {train.epochs: 36}

table:
  metrics: [bleu_1, bleu_4, findings_f1, findings_lift]
