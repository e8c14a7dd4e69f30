# Ideas that stay unpaired and are not in the paper. For --preset study.
title: Unpaired ideas
recipe: paper_cycled
test: false
seeds: 3

arms:
  paper_cycled: {}
  identical_positive: {contrast.identical: positive}
  rare_findings: {sampling: {images: 0.5, reports: 0.5}}
  expand: {loss.expand: 1.5}
  real_sentences: {data.pseudo_reports: sentences}
  shared_labels: {loss.label: 10}
  normalised_beams: {generate: {length_penalty: 1, drop_repeats: true}}
  all_six:
    contrast.identical: positive
    sampling: {images: 0.5, reports: 0.5}
    loss: {expand: 1.5, label: 10}
    data.pseudo_reports: sentences
    generate: {length_penalty: 1, drop_repeats: true}
  cues: {text.cues: true, loss.label: 10}
  cues_on_resnet18:  # what the preset's stronger backbone is worth, where the image is read at all
    text.cues: true
    loss.label: 10
    image: {backbone: resnet18, weights: timm/resnet18.a1_in1k, grid: 0}

table:
  metrics: [bleu_1, bleu_4, findings_f1, findings_lift]
