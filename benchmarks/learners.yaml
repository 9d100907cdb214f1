# Each learner on Omniglot, 5-way 1-shot, with the paper's CNN, in minutes of training on one core:
#     stepladder train benchmarks/learners.yaml --variant maml --out runs/maml
extends: vision/omniglot-cnn
tasks_per_step: 8
curriculum: null
# Under batch norm, weights that grow make the inner steps weaker. Weight decay holds them.
optimizer: {type: adamw, lr: 0.003, weight_decay: 0.2, schedule: cosine}
evaluation: {every: 1000, val_episodes: 500}
hardware: {threads: 1}
variants:
  maml: {steps: 15000, learner: {inner_lr: 0.4}}
  fomaml:  # its gradient comes from the queries alone, so it trains on more of them
    steps: 4000
    training_episode: {queries: 3}
    optimizer: {type: muon, lr: 0.007, weight_decay: 0.2, schedule: linear}
    model.standardise: true
    learner: {type: fomaml, inner_steps: 2, zero_head: true}
    evaluation.every: 2000
  anil: {steps: 6000, learner: {type: anil, inner_steps: 1}}
  meta_sgd: {steps: 13000, learner: {type: meta_sgd}}
  maml_plus_plus:
    steps: 7000
    optimizer.weight_decay: 0.3
    learner: {type: maml_plus_plus, inner_lr: 0.3, inner_steps: 2, multi_step_until: 0.03, first_order_until: 0.03}
  reptile:
    steps: 14000
    learner: {type: reptile, inner_lr: 0.4, inner_steps: 4}
    curriculum.support:  # two shots and two queries give each of the four steps a batch of its own
      difficulty: {type: support_size, multiplier: 2, inner_lr: fixed}
      pacing: {type: constant, level: easiest}
  protonet:
    steps: 2500
    tasks_per_step: 4
    learner: {type: protonet}
    curriculum.ways:
      difficulty: {type: ways, counts: [20, 5]}
      pacing: {type: stages, final_share: 0.3}
  proto_maml: {steps: 1500, learner: {type: proto_maml}}
  supervised: {steps: 6000, learner: {type: supervised}}
