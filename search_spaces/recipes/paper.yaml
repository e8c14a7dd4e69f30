# Each method as its paper describes it. Sizes and the batch are left to the preset.
medcycle:  # the settings' defaults, listed so that they can be read against authors_code.yaml
  loss: {cm: 3, cyc: 1, adv: 0.25, ae: 1.5}
  contrast: {temperature: 0.1, symmetric: false, train_report_encoder: true}
  cycle: {local_weight: 0}
  decoder: {trained_on: encoded}
  discriminator: {smoothing: 0}
kgae:  # it trains on each test set's training reports too, so none of its scores is zero-shot
  data: {reports: all}
  graph: {reports: main}
