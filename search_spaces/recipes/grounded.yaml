# MedCycle's decoder, told by compose's classifier which findings to word. See docs/method.md.
score: {defect_limit: 0.02}
text: {plain: true}
generate:
  draws: 48
  min_tokens: 34
  batch_size: 16  # times the draws
  ban_placeholders: true
  ban_ngrams: 7
  drop_repeats: true
  drop_broken: true
  drop_contradictions: true
medcycle:
  text: {cues: true}
  cues: {classifier: linear, incidental: false}
  generate: {state_cued: true}
  decoder: {trained_on: cycled, language_epochs: 40}
  network: {dropout: 0.1}
  train: {epochs: 4, validate_every: 2}
kgae:  # as in paper.yaml
  data: {reports: all}
  graph: {reports: main}
