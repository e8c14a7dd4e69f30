# The size of docs/results.md: a few minutes a trial on one core, on IU X-ray's cached features.
image: {backbone: transformers, weights: facebook/dinov2-small, grid: 7, frozen: true}
text: {min_count: 3, max_tokens: 60, pseudo_wordings: 8}
network: {width: 64, heads: 4, feed_forward: 128, image_layers: 0, report_layers: 1, decoder_layers: 2, dropout: 0, bucket_rows: 16}
train: {epochs: 12, batch_size: 32, learning_rate: 0.003, schedule: cosine, amsgrad: false, validate_every: 4, compile: false}
medrat: {memory: {size: 128, top: 8}, rates: {decay: 1}}
r2gen_cmn: {memory: {size: 128, top: 8}, rates: {decay: 1}}
