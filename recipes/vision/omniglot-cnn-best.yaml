# The paper's convolutional network on Omniglot: prototypes of 20 classes at first, and then of the test's 5.
extends: vision/omniglot-cnn
steps: 14000
tasks_per_step: 4
data: {augment: {shift: 0.04, stretch: 0.08, turn: 8}}
learner: {type: protonet}
optimizer: {type: adamw, lr: 0.003, weight_decay: 0.1, schedule: cosine}
curriculum:
  support: null
  ways:
    difficulty: {type: ways, counts: [20, 5]}
    pacing: {type: stages, final_share: 0.3}
variants: null
