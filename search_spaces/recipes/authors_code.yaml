# Every point where the defaults of the authors' released code (github.com/Eladhi/MedCycle) differ
# from their paper.
medcycle:
  loss: {cm: 1, cyc: 0.25, adv: 1, ae: 1}
  contrast: {temperature: 0.3, symmetric: true, train_report_encoder: false}
  cycle: {local_weight: 1}
  decoder: {trained_on: cycled}
  discriminator: {smoothing: 0.1}
  train: {batch_size: 32}
kgae:  # no code was released, so as in paper.yaml
  data: {reports: all}
  graph: {reports: main}
