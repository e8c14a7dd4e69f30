# All the ideas of study_ideas.yaml at once, on the preset's backbone and on a stronger one.
title: Unpaired ideas together
test: false
seeds: 3

set:
  contrast.identical: positive
  sampling: {images: 0.5, reports: 0.5}
  loss: {expand: 1.5, label: 10}
  data.pseudo_reports: sentences
  generate: {length_penalty: 1, drop_repeats: true}

arms:
  resnet18: {}
  dinov2: {image: {backbone: transformers, weights: facebook/dinov2-small, grid: 7}}

table:
  metrics: [bleu_1, bleu_4, findings_f1, findings_lift]
