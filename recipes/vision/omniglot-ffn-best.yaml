# The paper's feed-forward network on Omniglot.
extends: vision/omniglot-ffn
steps: 70000
tasks_per_step: 64
data: {augment: {shift: 0.04, stretch: 0.08, turn: 8}}
optimizer: {type: adamw, lr: 0.004, weight_decay: 0.03, schedule: cosine}
curriculum: null
evaluation: {every: 5000, val_episodes: 2000}
variants: null
