# The default at presets demo, cpu and study: MedCycle's four losses, with the paper's weights,
# trained so that a few thousand reports are enough. docs/method.md explains each line.
medcycle:
  recombination: {enabled: true}
  data: {pseudo_reports: mixed}
  sampling: {images: 0.3}
  decoder: {reduction: sum, tied: true, rescale: true, local_scale: 0.25, noise: 0.5, match_spread: true}
  train: {weight_decay: 0}
  generate: {length_penalty: 1, ban_placeholders: true, ban_ngrams: 5}
kgae:  # as in paper.yaml
  data: {reports: all}
  graph: {reports: main}
