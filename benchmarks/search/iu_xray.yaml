# A preset for IU X-ray, at which a trial takes half a minute. Use it with recipe small_data.
image: {backbone: transformers, weights: facebook/dinov2-small, grid: 7, frozen: true}
text: {min_count: 3, max_tokens: 48, pseudo_wordings: 8}
network: {width: 32, heads: 2, feed_forward: 64, image_layers: 0, report_layers: 1, decoder_layers: 1, dropout: 0, bucket_rows: 16}
train: {epochs: 8, batch_size: 32, learning_rate: 0.008, schedule: cosine, amsgrad: false, compile: false}
generate: {beam_size: 1}
medcycle: {recombination: {reports: 12800, rate_factor: 2}}
