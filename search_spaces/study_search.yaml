# One budget each for the paper's method and for the method with our ideas. For --preset study.
# Under --recipe tuned, the arm `paper` would inherit our ideas.
title: The paper's recipe and our ideas, with as many trials each
recipe: paper_cycled
trials: 24
finalists: 2
seeds: 3

arms:
  paper: {text.cues: false}
  ideas: {text.cues: true, loss.label: 10}

search:
  loss.cm: {choices: [0.3, 1, 3, 10], first: 3}
  loss.cyc: {choices: [0.1, 0.3, 1, 3], first: 1}
  loss.adv: {choices: [0, 0.05, 0.25, 1], first: 0.25}
  loss.ae: {choices: [0.5, 1.5, 5], first: 1.5}
  contrast.temperature: {choices: [0.05, 0.1, 0.2, 0.3], first: 0.1}
  decoder.use_local: {choices: [true, false], first: true}
  decoder.local_dropout: {choices: [0.7, 0.9], first: 0.9, when: {decoder.use_local: true}}
  generate.beam_size: {choices: [3, 6], first: 3}
  # The preset's learning rate was set with the ideas on, so the paper's method may find its own.
  train.learning_rate: {choices: [0.0005, 0.001, 0.002, 0.003], first: 0.001, when: &paper {text.cues: false}}
  decoder.trained_on: {choices: [encoded, cycled], first: encoded, when: *paper}
  generate.threshold: {low: 0.15, high: 0.3, step: 0.025, first: 0.25, when: &ideas {text.cues: true}}
  sampling.images: {low: 0, high: 0.4, step: 0.1, first: 0.2, when: *ideas}
  sampling.reports: {low: 0, high: 0.8, step: 0.2, first: 0.4, when: *ideas}
  contrast.identical: {choices: [negative, positive], first: positive, when: *ideas}
  decoder.rescale: {choices: [true, false], first: true, when: *ideas}
  generate.length_penalty: {low: 0, high: 1, step: 0.5, first: 0.5, when: *ideas}
  generate.drop_repeats: {choices: [true, false], first: true, when: *ideas}

table:
  metrics: [bleu_1, bleu_4, meteor, findings_f1, findings_lift]
