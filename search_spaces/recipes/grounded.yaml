# MedCycle's decoder, told by compose's classifier which findings to word. See docs/readable.md.
score: {defect_limit: 0.02}
text: {plain: true}
generate: {length_penalty: 1, drop_repeats: true, ban_placeholders: true, ban_ngrams: 7, drop_broken: true, drop_contradictions: true}
medcycle:
  text: {cues: true}
  cues: {classifier: linear}
  generate: {state_cued: true}
  decoder: {trained_on: cycled}
kgae:  # as in paper.yaml
  data: {reports: all}
  graph: {reports: main}
