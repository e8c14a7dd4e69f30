image: {backbone: small, weights: none, resize: 72, crop: 64, dropout: 0}
text: {min_count: 3, max_tokens: 64}
network: {width: 48, heads: 2, feed_forward: 96, image_layers: 1, report_layers: 1, decoder_layers: 1, dropout: 0}
train: {epochs: 10, batch_size: 24, learning_rate: 0.003, schedule: cosine, validate_every: 2}
