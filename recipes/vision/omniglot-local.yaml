# Omniglot at 5 ways and 1 shot, on the usual split of characters, with four convolutions that compare local features.
extends: vision/omniglot-20way
steps: 7000
data: {split: [1100, 100, 423], rotations: true, size: 28, augment: {mirror: false}}
episode: {ways: 5}
model: {width: 64, last_relu: true}
optimizer: {type: adamw, lr: 0.003, weight_decay: 0.05, schedule: cosine, warmup: 50}
evaluation:
  every: 3500
  episodes: 4000
  val_episodes: 1000
  within_parent: false
  also: {any-alphabet: null, varying: null, 20-way: {episode.ways: 20, evaluation.episodes: 500}}
