# What validated best on the phantom set within 20 minutes on one core, on top of preset demo:
#   medcycle train --recipe phantom_long
# expand, rescale, noise and pseudo_wordings are in neither the paper nor its authors' code.
medcycle:
  decoder: {trained_on: cycled, rescale: true, noise: 0.5}
  loss: {ae: 1, expand: 3}
  text: {pseudo_wordings: 16}
  network: {width: 64, heads: 4, feed_forward: 128, report_layers: 2, decoder_layers: 2}
  train: {epochs: 32, batch_size: 24, learning_rate: 0.002, amsgrad: false, validate_every: 4}
