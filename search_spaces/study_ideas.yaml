# Ideas that stay unpaired and are not in the paper, each alone on the default recipe.
title: Unpaired ideas
test: false
seeds: 3

arms:
  paper_cycled: {}
  identical_positive: {contrast.identical: positive}
  rare_findings: {sampling: {images: 0.5, reports: 0.5}}
  expand: {loss.expand: 1.5}
  real_sentences: {data.pseudo_reports: sentences}
  shared_labels: {loss.label: 10}
  dinov2: {image: {backbone: transformers, weights: facebook/dinov2-small, grid: 7}}
  normalised_beams: {generate: {length_penalty: 1, drop_repeats: true}}

table:
  metrics: [bleu_1, bleu_4, findings_f1, findings_lift]
