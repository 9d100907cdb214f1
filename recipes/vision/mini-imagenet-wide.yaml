# Four convolutions on miniImageNet that grow wider, which takes less arithmetic than 64 channels throughout.
# It trains for about two hours on one core.
steps: 18000
tasks_per_step: 1
data:
  type: mini_imagenet
  augment: {shift: 0.1, stretch: 0.2, mirror: true, colour: 0.3}
episode: {ways: 5, shots: 1, queries: 15}
training_episode: {ways: 64, queries: 1}  # a batch of 128 images
model: {type: conv4, width: [32, 48, 96, 256], last_relu: false, standardise: true, norm: population}
learner: {type: supervised, test: cosine}
optimizer: {type: muon, lr: 0.016, weight_decay: 0.03, schedule: linear, clock: compute, warmup: 50}
curriculum:
  size:
    difficulty: {type: resolution, sizes: [32, 48, 64, 84]}
    pacing: {type: shares, shares: [37, 30, 26, 14]}
evaluation:
  every: 1000
  episodes: 2000
  val_episodes: 400
  also: {5-shot: {episode.shots: 5}}
