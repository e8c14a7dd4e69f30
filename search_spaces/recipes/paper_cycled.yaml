# The default at presets paper and smoke: the paper, with one switch from its authors' code. The
# decoder is trained on I2R(R2I(z_r)), so it has seen I2R's output before it must read an image's.
medcycle:
  decoder: {trained_on: cycled}
kgae:  # as in paper.yaml
  data: {reports: all}
  graph: {reports: main}
