# About a quarter of an hour on one H200, a dozen runs at a time under NVIDIA's MPS. Vision's budgets are cut to fit.
seeds: 3
against: [baseline]
comparisons:
  omniglot-cnn:
    recipe: vision/omniglot-cnn
    overrides: {steps: 10000, hardware: &hardware {compile: true, memory: 8}}
  mini-imagenet-1shot:
    recipe: vision/mini-imagenet-1shot
    overrides: &mini
      steps: 10000
      # With so few tasks a step, the recipe's rates learn much more slowly.
      tasks_per_step: 4
      learner.inner_lr: 0.03
      optimizer.lr: 0.0005
      evaluation: {every: 1000, val_episodes: 300}
      hardware: *hardware
  mini-imagenet-5shot:
    recipe: vision/mini-imagenet-5shot
    overrides: {<<: *mini, steps: 1500, evaluation: {every: 500, val_episodes: 200}}
    against: [baseline, m2, m3, m7, m10, fixed-inner-rate]
  tweets-cnn: {recipe: text/tweets-lstm, overrides: {model.extractor: cnn}, seeds: 5}
  tweets-lstm: {recipe: text/tweets-lstm, seeds: 5, against: [baseline, same-total-weight]}
