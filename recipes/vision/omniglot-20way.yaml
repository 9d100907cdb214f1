# The task of Lake et al. (2015): 20 characters of one alphabet, on the 20 alphabets that the data set keeps for tests.
# It trains for about 20 minutes on one core.
steps: 7000
tasks_per_step: 1
data:
  type: omniglot
  split: alphabets
  size: 48
  rotations: training
  augment: {shift: 0.08, stretch: 0.15, turn: 12, mirror: classes}
episode: {ways: 20, shots: 1, queries: 1}
training_episode: {ways: 64}
model: {type: conv4, width: [16, 32, 64, 96], downsample: local, last_relu: false, norm: population}
learner: {type: local_matching}
optimizer: {type: muon, lr: 0.007, weight_decay: 0.15, schedule: linear, warmup: 50}
evaluation:
  every: 1750
  episodes: 1000
  val_episodes: 200
  within_parent: true
  also:
    any-alphabet: {evaluation.within_parent: false}
    varying: {episode.shots: 5, evaluation.vary_from: {ways: 5, shots: 1}}
