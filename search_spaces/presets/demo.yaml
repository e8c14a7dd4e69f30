# For the phantom set: about two minutes a trial on one core, and no download. So few steps need a
# higher learning rate than the paper's. AMSGrad is off, since it would hold the rate down.
image: {backbone: small, weights: none, resize: 72, crop: 64, dropout: 0}
text: {min_count: 3, max_tokens: 64, pseudo_wordings: 8}
network: {width: 48, heads: 2, feed_forward: 96, image_layers: 1, report_layers: 1, decoder_layers: 1, dropout: 0}
train: {epochs: 12, batch_size: 24, learning_rate: 0.003, schedule: cosine, amsgrad: false, validate_every: 3, compile: false}
pairs: {epochs: 6, rate_factor: 0.5}
medcycle: {recombination: {reports: 28800}}  # the phantom set's few sentences are soon learned
kgae:  # it keeps the image layer, as the small backbone shows each patch only part of the chest
  network: {width: 32, feed_forward: 64}
  encoder: {hidden: 128, report_vectors: 16}
  bank: {size: 128}
  stages: {backbone_epochs: 4, encoder_epochs: 8}
  train: {epochs: 6, validate_every: 2}
medrat: {memory: {size: 64, top: 8}, rates: {backbone: 1, decay: 1}}
r2gen_cmn: {memory: {size: 64, top: 8}, rates: {backbone: 1, decay: 1}}
