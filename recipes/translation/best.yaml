# Joint training on all pairs of the source languages, which takes half an hour on one core.
extends: translation/meta-nmt
steps: 2200
tasks_per_step: 2
data: {sizes: null, temperature: 2}
episode: {shots: 600, queries: 600}
model: {projection: true, affixes: 3, own_words: 16384}
learner:
  type: multitask
  adapt_only: [increment, encoder]
  inner_optimizer: adam
  test_inner_lr: 0.004
  test_steps: 120
  fine_tuning: {batch: 64, every: 60}
optimizer: {type: muon, lr: 0.008, weight_decay: 0.05, betas: [0.9, 0.98], schedule: linear, warmup: 50, clip: 1}
curriculum: null
evaluation: {every: 2200, episodes: 10}
variants: null
