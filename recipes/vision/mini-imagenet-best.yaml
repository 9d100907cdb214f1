# The paper's Conv-4 on miniImageNet. One classifier of all training classes started faster than prototypes did.
extends: vision/mini-imagenet-1shot
steps: 28000  # 47 epochs
tasks_per_step: 1
data: {augment: {shift: 0.08, stretch: 0.1, mirror: true}}
learner: {type: supervised}
optimizer: {type: adamw, lr: 0.005, weight_decay: 0.05, schedule: cosine, warmup: 50}
curriculum:
  support: null
  ways: {difficulty: {type: ways, counts: [32]}}  # a batch of 64 images
evaluation: {every: 4000}
variants: null
