# The winner of study_search on IU X-ray's validation split, at --preset study. See docs/results.md.
# cues, loss.label, sampling and generate are in neither the paper nor its authors' code.
medcycle:
  text: {cues: true}
  loss: {cm: 10, cyc: 3, adv: 0.25, ae: 5, label: 10}
  contrast: {temperature: 0.05}
  decoder: {trained_on: cycled, local_dropout: 0.7}
  sampling: {images: 0.3, reports: 0.6}
  generate: {threshold: 0.25, beam_size: 3, length_penalty: 1, drop_repeats: true}
kgae:  # as in paper.yaml
  data: {reports: all}
  graph: {reports: main}
