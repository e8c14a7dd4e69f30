# A preset for the phantom set, at which a trial takes half a minute. Use it with recipe paper_cycled.
image: {backbone: small, weights: none, resize: 48, crop: 48, dropout: 0}
text: {min_count: 3, max_tokens: 48, pseudo_wordings: 8}
network: {width: 32, heads: 2, feed_forward: 64, image_layers: 0, report_layers: 1, decoder_layers: 1, dropout: 0}
train: {epochs: 8, batch_size: 48, learning_rate: 0.008, schedule: cosine, amsgrad: false, compile: false}
generate: {beam_size: 1}
